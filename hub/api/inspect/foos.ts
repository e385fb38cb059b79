import type { Foo } from "../../../kube/api/foo.ts";
import { manifestsIn } from "../../../kube/api/work.ts";
import { identityOf, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import { Change, ClusterVerdict, type DiffResponse, ExplainResponse } from "../../../proto/towline/v1/inspect.ts";
import type { ObjectRef } from "../../../proto/towline/v1/status.ts";
import { contentsOf } from "../../controllers/foo/manifests.ts";
import { TAKEN_OUT } from "../../controllers/foo/plan.ts";
import { removalOf } from "../../model/removal.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { specOf } from "../../model/work.ts";
import type { User } from "../../server/callers.ts";
import { type FooSources, fooTargets, fooView, noSuchFoo, readFoo } from "../status/foos.ts";
import { blank } from "../status/parts.ts";
import { entry, type Trial } from "./entries.ts";
import type { InspectContext } from "./lookup.ts";
import { removal } from "./steps.ts";

/** `explain` and `diff` for a Foo, from the plan that its controller makes. */

export async function explainFoo(hub: InspectContext, user: User, ref: ObjectRef): Promise<ExplainResponse> {
  const foo = await readFoo(hub, hub.callers, user, ref);
  if (!foo) throw noSuchFoo(ref);
  const contents = contentsOf(foo);
  const targets = fooTargets(hub, foo, contents);
  const view = fooView(hub, foo, contents, targets);
  const isCurrent = foo.status?.observedGeneration === foo.metadata.generation;
  const obstacles = view.placements.flatMap(({ cluster, stale, error }) => {
    // Only the leader sees that a Work cannot be written, and it says so in the Foo's status.
    const isUnwritten = isCurrent && targets.some((each) => each.cluster === cluster && each.plan.write.length > 0);
    const refusal = isUnwritten && foo.status?.clusters?.find(({ name }) => name === cluster)?.message;
    const why = stale ? "the cluster is not Ready" : refusal || error;
    return why ? `${cluster}: ${why}` : [];
  });
  return {
    ...blank(ExplainResponse),
    ref: view.ref,
    clusters: targets.map(({ cluster }) => ({
      ...blank(ClusterVerdict),
      cluster,
      chosen: true,
      why: "a Foo goes to every cluster",
    })),
    pending: !isCurrent || targets.some(({ plan }) => plan.remove.some((work) => !removalOf(work))),
    warnings: view.conditions.flatMap((each) =>
      each.type === "CRDsInstalled" && each.status === "False" ? each.message : [],
    ),
    blockers: [
      foo.metadata.deletionTimestamp ? "It is being deleted." : [],
      targets.length === 0 ? "No cluster has joined." : [],
      view.failure || [],
      obstacles,
    ].flat(),
  };
}

/** A manifest that the hub's API server has never seen, with just enough of a template to be named in a diff. */
function standIn({ apiVersion, kind, metadata: { namespace, name } }: Manifest): Template {
  const object = { apiVersion, kind, metadata: { namespace, name } };
  return { ...object, identity: identityOf(refOf(object)), manifestJson: "{}", hash: "", status: {} };
}

/** What the hub can tell by itself of a proposed Foo, and the questions for the agents. */
export function fooSteps(hub: FooSources, proposed: Template): (DiffResponse | Trial)[] {
  const foo = manifestOf(proposed) as Foo;
  const contents = contentsOf(foo);
  return [
    ...contents.problems.map((message) => entry(foo, Change.CHANGE_REFUSED, { message })),
    ...fooTargets(hub, foo, contents).flatMap(({ cluster, plan }) => [
      ...plan.write.map(({ parcel: { manifest, draft }, work }) => ({
        template: standIn(manifest),
        cluster,
        draft,
        work,
        message: "",
      })),
      ...plan.remove.flatMap((work) =>
        manifestsIn(specOf(work)).map((each) => removal(hub, standIn(each), { work, removal: TAKEN_OUT }, new Set())),
      ),
    ]),
  ];
}
