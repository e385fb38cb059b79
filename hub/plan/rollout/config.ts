import { Annotation } from "../../../kube/api/keys.ts";
import { describe, refOf } from "../../../kube/meta/objects.ts";
import { type Config, configOf, newestOf, type Revision } from "../../model/revision.ts";
import { isApplied, type WorkEntry } from "../../model/work.ts";
import { dependenciesOf, type Rendering } from "../render/render.ts";
import type { Subject } from "./renderer.ts";

/**
 * A staged workload's side of its configuration. Each ConfigMap and Secret that it brings keeps numbered versions of
 * itself (see `versions.ts`), and a revision of the workload names one of each.
 */

/** The newest version of all that the workload brings. An object with a rollout of its own is left to that. */
export function presentConfig({ hub: { rollouts }, binding, renderings }: Subject): Config | undefined {
  if (!rollouts || !binding.spec.propagateDeps) return undefined;
  const used = new Set([...new Set(renderings.values())].flatMap(dependenciesOf));
  const entries = [...used].flatMap((identity) => {
    const newest = rollouts.rolloutOf(identity) ? undefined : newestOf(rollouts.revisionsOf(identity));
    return newest ? [[identity, newest.hash]] : [];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The objects of which two revisions name different versions. */
export function changedConfig(a: Config, b: Config): string[] {
  return Object.keys(a).filter((identity) => Object.hasOwn(b, identity) && a[identity] !== b[identity]);
}

/** What a rollout needs to know about the configuration in each cluster. */
export interface ConfigFacts {
  /** Whether two revisions give this rendering the same configuration. */
  isSame(rendering: Rendering, a: number, b: number): boolean;
  /** Whether the cluster has applied all the configuration in which `revision` differs from `stable`. */
  hasArrived(cluster: string, rendering: Rendering, stable: number, revision: number): boolean;
  /** Which of that configuration another workload keeps from the cluster, by a rollback or for want of approval. */
  whyHeld(cluster: string, rendering: Rendering, stable: number, revision: number): string | undefined;
}

export function configFacts({ hub, template }: Subject, revisions: readonly Revision[]): ConfigFacts {
  const configIn = (number: number): Config => configOf(revisions.find((each) => each.number === number));
  const changed = (rendering: Rendering, a: number, b: number): string[] =>
    changedConfig(configIn(a), configIn(b)).filter((each) => dependenciesOf(rendering).includes(each));
  const works = new Map<string, ReadonlyMap<string, WorkEntry>>();
  const workOf = (identity: string, cluster: string): WorkEntry | undefined => {
    if (!works.has(identity)) works.set(identity, hub.worksOf(identity));
    return works.get(identity)?.get(cluster);
  };
  return {
    isSame: (rendering, a, b) => changed(rendering, a, b).length === 0,
    hasArrived: (cluster, rendering, stable, revision) =>
      changed(rendering, stable, revision).every((identity) => {
        const work = workOf(identity, cluster);
        const isThat = work?.metadata.annotations?.[Annotation.configVersion] === configIn(revision)[identity];
        // One that has been deleted on the hub will never arrive.
        return !hub.bindingOf(identity) || (work !== undefined && isThat && isApplied(work));
      }),
    whyHeld(cluster, rendering, stable, revision) {
      for (const identity of changed(rendering, stable, revision)) {
        const { [Annotation.configVersion]: version, [Annotation.configHeldBy]: holder } =
          workOf(identity, cluster)?.metadata.annotations ?? {};
        const resource = hub.bindingOf(identity)?.spec.resource;
        if (resource && holder && holder !== describe(refOf(template)) && version !== configIn(revision)[identity])
          return `${describe(resource)} waits for the rollout of ${holder}`;
      }
      return undefined;
    },
  };
}
