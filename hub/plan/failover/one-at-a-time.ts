import type { BindingSpec, EvictionTask } from "../../../kube/api/binding.ts";
import { isReady } from "../../../kube/api/cluster.ts";
import { manifestIn } from "../../../kube/api/work.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import type { Departure } from "../../model/removal.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { clusterOf } from "../../model/work.ts";
import { usersByCluster } from "../dependencies.ts";
import { named } from "../model.ts";
import type { Rendering } from "../render/render.ts";
import { replicasInWork, replicasOf } from "../replicas.ts";
import { modeOf } from "../schedule/model.ts";

/** Under `purgeMode: Directly`, a workload starts in its new place only once it has gone from the old one. */

const MAX_NAMED = 10;

export interface Deferral {
  /** The clusters whose Works must not be written yet, each with what it waits for. */
  readonly deferred: ReadonlyMap<string, string>;
  readonly condition: ConditionDraft;
}

interface Move {
  readonly spec: BindingSpec | undefined;
  readonly works: ReadonlyMap<string, Rendering>;
  readonly departures: readonly Departure[];
  readonly tasks: readonly EvictionTask[] | undefined;
}

export function asksForOneAtATime({ failover }: BindingSpec): boolean {
  const modes = [failover?.cluster?.purgeMode, failover?.application?.purgeMode];
  return modes.includes("Directly") || modes.includes("Immediately");
}

/** Undefined where nothing has to wait. */
export function deferArrivals(hub: HubSnapshot, template: Template, move: Move): Deferral | undefined {
  const { spec, works, departures, tasks } = move;
  if (!spec || !asksForOneAtATime(spec)) return undefined;
  const existing = hub.worksOf(template.identity);
  // An old copy that itself waits, for its replacement or for a user that is moving, would wait for ever.
  const going = new Set(departures.flatMap(({ work, waitsUntil }) => (waitsUntil ? [] : clusterOf(work))));
  for (const [name, work] of existing) {
    // An unjoin removes its cluster's Works itself, so they are not among the departures.
    if (!hub.cluster(name)?.metadata.deletionTimestamp || tasks?.some((task) => task.fromCluster === name)) continue;
    if (!usersByCluster(hub, work, false).has(name)) going.add(name);
  }
  // A cluster that is not Ready may never say that its copy has gone.
  const old = [...existing].flatMap(([name, { metadata }]) =>
    !works.has(name) && (metadata.deletionTimestamp || going.has(name)) && isReady(hub.cluster(name)) ? name : [],
  );
  if (old.length === 0) return undefined;

  const rules = hub.interpreter.rulesOf(template);
  const isDivided = modeOf(spec.placement ?? {}) !== "Duplicated";
  const arriving = [...works].flatMap(([name, draft]) => {
    if ("blocked" in draft) return [];
    const work = existing.get(name);
    if (!work) return name;
    // Divided replicas also arrive in a cluster that has some already.
    const wanted = isDivided ? replicasOf(manifestIn(draft.spec, template.identity), rules) : undefined;
    return wanted !== undefined && wanted > (replicasInWork(work, rules) ?? Infinity) ? name : [];
  });
  if (arriving.length === 0) return undefined;

  const until = `until the old copy in ${named(old.toSorted(), MAX_NAMED)} has gone`;
  const message = `Its purgeMode is Directly, so it waits to start in ${named(arriving.toSorted(), MAX_NAMED)} ${until}.`;
  return {
    deferred: new Map(arriving.map((name) => [name, `it waits ${until}`])),
    condition: condition("Evicted", false, "AwaitingPurge", message),
  };
}
