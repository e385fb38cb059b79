import { clusterProcedures } from "./procedures/clusters.ts";
import { listProcedures } from "./procedures/lists.ts";
import { removalProcedures } from "./procedures/removals.ts";
import { rolloutProcedures } from "./procedures/rollouts.ts";
import { sessionProcedures } from "./procedures/session.ts";
import { tokenProcedures } from "./procedures/tokens.ts";
import { workloadProcedures } from "./procedures/workloads.ts";
import { router } from "./trpc.ts";

/** All that the page can ask. Each topic has a file in procedures/. */
export const pageRouter = router({
  session: sessionProcedures,

  lists: listProcedures,
  clusters: clusterProcedures,
  removals: removalProcedures,
  tokens: tokenProcedures,

  rollouts: rolloutProcedures,
  workloads: workloadProcedures,
});

export type PageRouter = typeof pageRouter;
