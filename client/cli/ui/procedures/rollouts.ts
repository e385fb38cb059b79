import { randomUUID } from "node:crypto";
import { Type } from "@sinclair/typebox";
import type { ObjectRef } from "../../../index.ts";
import type { Hub } from "../../connection.ts";
import { yamlOfJson } from "../../output.ts";
import { currentControls, type Steer } from "../../rollout/controls.ts";
import { effectOf, isAsShown, steerFor } from "../../rollout/preview.ts";
import { findRollout, getRollout, steerRollout, whoAmI } from "../../rollout/record.ts";
import { ProblemError } from "../problems.ts";
import { procedure, Ref, router, shaped } from "../trpc.ts";

const Revision = Type.Integer({ minimum: 0, maximum: 2 ** 31 - 1 });
const Order = Type.Union([
  Type.Object({ verb: Type.Literal("approve"), stage: Type.String() }),
  Type.Object({ verb: Type.Literal("skip"), clusters: Type.Array(Type.String()) }),
  Type.Object({ verb: Type.Literal("undo"), toRevision: Type.Optional(Revision) }),
  Type.Object({ verb: Type.Union([Type.Literal("pause"), Type.Literal("resume")]) }),
]);
const Effect = Type.Object({
  revision: Revision,
  toRevision: Revision,
  clusters: Type.Array(Type.String()),
  retry: Type.Optional(Type.Union([Type.Literal("restart"), Type.Literal("deadline")])),
});

/** Only a rollout under way lists its clusters. */
async function placedIn({ api }: Hub, ref: ObjectRef, known?: readonly { name: string }[]): Promise<string[]> {
  if (known) return known.map(({ name }) => name);
  const { workload } = await api.getWorkload({ ref });
  return workload?.placements.map(({ cluster }) => cluster) ?? [];
}

export const rolloutProcedures = router({
  /** Null for a workload that has no rollout. */
  get: procedure.input(shaped(Ref)).query(async ({ ctx, input: ref }) => {
    // Nearly every record has this name, and trying it first spares a list at each call.
    const metadata = { namespace: ref.namespace || undefined, name: `${ref.name}-${ref.kind}`.toLowerCase() };
    const rollout = await findRollout(ctx.hub.kube, ref, { metadata });
    if (!rollout) return null;
    return {
      name: rollout.metadata.name,
      controls: currentControls(rollout.spec, rollout.status),
      status: rollout.status,
    };
  }),

  compare: procedure
    .input(shaped(Type.Object({ ref: Ref, from: Revision, to: Revision })))
    .query(async ({ ctx, input }) => {
      const { changes, ...rest } = await ctx.hub.api.compareRevisions(input);
      const shown = changes.map(({ beforeJson, afterJson, ...change }) => ({
        ...change,
        before: yamlOfJson(beforeJson),
        after: yamlOfJson(afterJson),
      }));
      return { ...rest, changes: shown };
    }),

  preview: procedure
    .input(shaped(Type.Object({ ref: Ref, order: Order })))
    .query(async ({ ctx, input: { ref, order } }) => {
      const { spec, status } = await getRollout(ctx.hub.kube, ref);
      const placed = await placedIn(ctx.hub, ref, status.clusters);
      return { effect: effectOf(order, status, currentControls(spec, status), placed), status };
    }),

  /** Resolves to what was done, in the command's words. */
  steer: procedure
    .input(shaped(Type.Object({ ref: Ref, order: Order, shown: Effect })))
    .mutation(async ({ ctx, input: { ref, order, shown } }) => {
      const { kube } = ctx.hub;
      const placed = await placedIn(ctx.hub, ref, (await getRollout(kube, ref)).status.clusters);
      const steer = steerFor(order, await whoAmI(kube), randomUUID());
      const asShown: Steer = (status, controls) => {
        const isOvertaken = order.verb !== "pause" && status.revision !== shown.revision;
        if (!isOvertaken && isAsShown(order, effectOf(order, status, controls, placed), shown))
          return steer(status, controls);
        throw new ProblemError("conflict", "The rollout has changed since this was shown, so nothing was done.");
      };
      return steerRollout(kube, ref, asShown);
    }),
});
