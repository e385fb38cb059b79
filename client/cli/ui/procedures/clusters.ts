import { Type } from "@sinclair/typebox";
import type { KubeClient } from "../../../../kube/client/client.ts";
import { compareText } from "../../../../kube/meta/objects.ts";
import { CORDON, DRAIN, setTaints } from "../../cordon.ts";
import { drainStates, listBindings } from "../../drain.ts";
import { counted } from "../../text.ts";
import { ProblemError } from "../problems.ts";
import { procedure, router, shaped } from "../trpc.ts";

const name = Type.String();
const Named = shaped(Type.Object({ name }));

/** What is in the cluster, and how it stands in a drain. What stays comes first. */
async function occupantsOf(kube: KubeClient, cluster: string): Promise<ReturnType<typeof drainStates>> {
  const states = drainStates(await listBindings(kube), cluster);
  return states.sort((a, b) => Number(b.stays) - Number(a.stays) || compareText(a.name, b.name));
}

export const clusterProcedures = router({
  cordon: procedure.input(Named).mutation(({ ctx, input }) => setTaints(ctx.hub.kube, input.name, [CORDON], true)),

  uncordon: procedure
    .input(Named)
    .mutation(({ ctx, input }) => setTaints(ctx.hub.kube, input.name, [CORDON, DRAIN], false)),

  occupants: procedure.input(Named).query(({ ctx, input }) => occupantsOf(ctx.hub.kube, input.name)),

  /** `shown` names the occupants that the user agreed to move. */
  drain: procedure
    .input(shaped(Type.Object({ name, shown: Type.Array(Type.String()) })))
    .mutation(async ({ ctx: { hub }, input }) => {
      const shown = new Set(input.shown);
      const unseen = (await occupantsOf(hub.kube, input.name)).filter((each) => !shown.has(each.name));
      if (unseen.length > 0) {
        const news = `${counted(unseen.length, "workload")} came to ${input.name} after the list was shown`;
        throw new ProblemError("conflict", `Nothing was changed: ${news}.`);
      }
      return setTaints(hub.kube, input.name, [CORDON, DRAIN], true);
    }),
});
