import { Type } from "@sinclair/typebox";
import { clusterNameProblem } from "../../../../kube/api/keys.ts";
import { helmCommand, invite, warningsAbout } from "../../token.ts";
import { procedure, router, shaped } from "../trpc.ts";

const HOUR_MS = 3_600_000;

export const tokenProcedures = router({
  /** The hub keeps only the token's hash, so this answer is the one place where it can be read. */
  create: procedure
    .input(shaped(Type.Object({ cluster: Type.String(), hours: Type.Integer({ minimum: 1, maximum: 24 * 365 }) })))
    .mutation(async ({ ctx, input: { cluster, hours } }) => {
      const problem = clusterNameProblem(cluster);
      if (problem) throw new Error(`a cluster's name ${problem}`);
      const invitation = await invite(ctx.hub.kube, cluster, hours * HOUR_MS);
      return { command: helmCommand(invitation), expires: invitation.expires, warnings: warningsAbout(invitation) };
    }),
});
