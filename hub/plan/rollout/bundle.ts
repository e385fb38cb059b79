import type { RolloutControls, RolloutStatus } from "../../../kube/api/rollout.ts";
import { canonicalJson } from "../../../kube/meta/json.ts";
import { bundleTermsOf, isBundle } from "../../model/bundle.ts";
import { type Revision, unpack } from "../../model/revision.ts";
import { openBundle } from "../bundle/contents.ts";
import { awaitDependencies } from "../bundle/depends-on.ts";
import type { Subject } from "./renderer.ts";

/** What is special in the rollout of a Bundle. It has one Work in each cluster, so it moves as one unit by itself. */

const MAX_IMAGES = 10;

/** The first few of its images, by which the history tells its revisions apart. */
export function bundleImages({ hub, template }: Subject): string[] {
  const images = openBundle(hub, template)?.objects.flatMap((object) => object.images ?? []);
  return [...new Set(images)].slice(0, MAX_IMAGES);
}

/** Says which other Bundle a cluster waits for before it can take the latest revision. */
export function dependencyWait({ hub, template, renderings }: Subject): (cluster: string) => string | undefined {
  const startable = isBundle(template) ? awaitDependencies(hub, template, renderings)?.startable : undefined;
  return (cluster) => {
    const draft = startable?.get(cluster);
    return draft && draft !== renderings.get(cluster) && "blocked" in draft ? draft.blocked : undefined;
  };
}

/**
 * The further kinds that any kept revision of a namespaced Bundle names. They go in its rollout's spec, where admission
 * sees them, so that nobody brings back by an undo what they could not have written.
 */
export function guardedKinds(
  { template }: Subject,
  { history }: RolloutStatus,
  revisions: readonly Revision[],
): RolloutControls["kinds"] {
  if (!isBundle(template) || !template.metadata.namespace) return undefined;
  const kinds = history.flatMap(({ revision }) => {
    const source = unpack(revisions.find(({ number }) => number === revision));
    const versions = source && "found" in source ? source.found : [source ?? []].flat();
    return versions.flatMap(({ manifestJson }) => bundleTermsOf({ ...template, manifestJson }).kinds ?? []);
  });
  return kinds.length > 0 ? [...new Map(kinds.map((each) => [canonicalJson(each), each])).values()] : undefined;
}
