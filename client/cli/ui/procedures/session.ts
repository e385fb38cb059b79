import { Type } from "@sinclair/typebox";
import { VERSION } from "../../../../kube/program/run.ts";
import { may } from "../../access.ts";
import { whoAmI } from "../../rollout/record.ts";
import { Right } from "../rights.ts";
import { procedure, router, shaped } from "../trpc.ts";

export const sessionProcedures = router({
  about: procedure.query(async ({ ctx: { hub } }) => ({
    user: await whoAmI(hub.kube),
    /** The address of the hub's API server. */
    server: hub.kube.server,
    namespace: hub.namespace,
    version: VERSION,
  })),

  hubState: procedure.subscription(({ ctx, signal }) => ctx.link.states(signal as AbortSignal)),

  /** Whether the caller has all of these rights. */
  may: procedure
    .input(shaped(Type.Array(Right, { maxItems: 16 })))
    .query(async ({ ctx, input }) =>
      (await Promise.all(input.map((right) => may(ctx.hub.kube, right)))).every(Boolean),
    ),
});
