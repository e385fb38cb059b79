import { listProcedures } from "./procedures/lists.ts";
import { sessionProcedures } from "./procedures/session.ts";
import { router } from "./trpc.ts";

/** All that the page can ask. Each topic has a file in procedures/. */
export const pageRouter = router({
  session: sessionProcedures,

  lists: listProcedures,
});

export type PageRouter = typeof pageRouter;
