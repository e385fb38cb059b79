import { Type } from "@sinclair/typebox";
import { Subject } from "../../../index.ts";
import { hasCode } from "../../connection.ts";
import { yamlOfJson } from "../../output.ts";
import { type Context, procedure, Ref, router, shaped } from "../trpc.ts";
import { type Digest, digestsOf } from "../workloads/digests.ts";
import { LogLines } from "../workloads/log-lines.ts";
import { EVENT_ROWS, MemberRows, POD_ROWS, type RowKind } from "../workloads/member-rows.ts";

/** Each costs its agent a watch. An empty list would mean all of them. */
const Clusters = Type.Array(Type.String(), { minItems: 1, maxItems: 50 });

const TAIL_LINES = 200;

async function* paced<In, Out>(
  { drained }: Context,
  open: (signal: AbortSignal) => AsyncIterable<In>,
  digest: Digest<In, Out>,
  signal: AbortSignal = new AbortController().signal,
): AsyncGenerator<Out> {
  for await (const each of digestsOf(open, digest, signal)) {
    await drained();
    yield each;
  }
}

const watching = <Row>(subject: Subject, kind: RowKind<Row>) =>
  procedure.input(shaped(Type.Object({ ref: Ref, clusters: Clusters }))).subscription(({ ctx, input, signal }) => {
    const request = { ref: input.ref, clusters: input.clusters, subject, watch: true };
    return paced(ctx, (own) => ctx.hub.api.look(request, { signal: own }), new MemberRows(kind), signal);
  });

export const workloadProcedures = router({
  /** For what the live list lacks: a Foo, or a template that is placed nowhere, whose copies may still be leaving. */
  get: procedure.input(shaped(Ref)).query(({ ctx, input, signal }) =>
    ctx.hub.api.getWorkload({ ref: input, orLeaving: true }, { signal }).catch((error: unknown) => {
      if (!hasCode(error, "NOT_FOUND")) throw error;
      return { workload: undefined, leaving: [] };
    }),
  ),

  explain: procedure
    .input(shaped(Ref))
    .query(({ ctx, input, signal }) => ctx.hub.api.explain({ ref: input }, { signal })),

  /** The hub has hidden a Secret's values already. */
  manifest: procedure
    .input(shaped(Type.Object({ ref: Ref, cluster: Type.String(), object: Type.Optional(Ref) })))
    .query(async ({ ctx, input, signal }) => {
      const { objects, object, templateJson, renderedJson } = await ctx.hub.api.getManifest(input, { signal });
      return {
        cluster: input.cluster,
        objects,
        object,
        template: yamlOfJson(templateJson),
        rendered: yamlOfJson(renderedJson),
      };
    }),

  pods: watching(Subject.SUBJECT_PODS, POD_ROWS),

  events: watching(Subject.SUBJECT_EVENTS, EVENT_ROWS),

  logs: procedure
    .input(
      shaped(
        Type.Object({
          ref: Ref,
          object: Type.Optional(Ref),
          clusters: Clusters,
          pod: Type.String(),
          container: Type.String(),
        }),
      ),
    )
    .subscription(({ ctx, input: { ref, object, clusters, pod, container }, signal }) => {
      const request = { ref, object, clusters, container, follow: true, tailLines: TAIL_LINES };
      return paced(ctx, (own) => ctx.hub.api.logs(request, { signal: own }), new LogLines(pod), signal);
    }),
});
