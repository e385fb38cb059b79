import { Type } from "@sinclair/typebox";
import { LIST_NAMES } from "../lists.ts";
import { procedure, router, shaped } from "../trpc.ts";

const ListName = Type.Object({
  list: Type.Union(LIST_NAMES.map((name) => Type.Literal(name))),
  cluster: Type.Optional(Type.String()),
});

export const listProcedures = router({
  follow: procedure
    .input(shaped(ListName))
    .subscription(({ ctx, input, signal }) => ctx.lists.follow(input, ctx.drained, signal as AbortSignal)),
});
