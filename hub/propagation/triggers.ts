import type { Cluster } from "../../kube/api/cluster.ts";
import type { PropagationPolicy } from "../../kube/api/propagation-policy.ts";
import { latest } from "../../kube/cache.ts";
import { Controller } from "../../kube/controller.ts";
import { jsonEqual } from "../../kube/json.ts";
import { groupKind, type ObjectMeta, splitIdentity } from "../../kube/objects.ts";
import type { HubContext } from "../context.ts";
import { templateOf } from "../works/cache.ts";
import { boundIdentity } from "./binding-plan.ts";
import { matchOf } from "./match.ts";
import type { Propagator } from "./propagator.ts";
import type { Need } from "./template-store.ts";

/** Whether anything but the status may have changed. */
function declarationChanged(
  after: { metadata: ObjectMeta } | undefined,
  before: { metadata: ObjectMeta } | undefined,
): boolean {
  if (!after || !before) return true;
  const [a, b] = [after.metadata, before.metadata];
  if (a.uid !== b.uid || a.generation !== b.generation || a.deletionTimestamp !== b.deletionTimestamp) return true;
  return !jsonEqual([a.labels, a.annotations], [b.labels, b.annotations]);
}

function affectsPlacement(after: Cluster | undefined, before: Cluster | undefined): boolean {
  return declarationChanged(after, before) || !jsonEqual(after?.status?.apiEnablements, before?.status?.apiEnablements);
}

/** Every template that has a binding or a Work. */
function placedIdentities({ works }: HubContext, { bindings }: Propagator): Set<string> {
  return new Set([
    ...bindings.cache.list().map(boundIdentity),
    ...works.list().flatMap((work) => templateOf(work) ?? []),
  ]);
}

function neededKinds(hub: HubContext, propagator: Propagator): Need[] {
  const named = [
    ...propagator.policies.list().flatMap(({ spec }) => spec.resourceSelectors),
    ...propagator.bindings.cache.list().map(({ spec }) => spec.resource),
  ];
  return [
    { groupKind: "Namespace" },
    ...named.map((type) => ({ groupKind: groupKind(type), apiVersion: type.apiVersion })),
    ...Array.from(placedIdentities(hub, propagator), splitIdentity),
  ];
}

/** Decides which change calls for which template to be looked at again. A status write calls for none. */
export async function connectTriggers(hub: HubContext, propagator: Propagator): Promise<void> {
  const { signal } = hub.client;
  const { queue, templates, policies, bindings } = propagator;

  // Both chores walk over everything, so a burst of changes shares one walk.
  const chores = new Controller({
    name: "propagation-chores",
    workers: 1,
    log: hub.log,
    async reconcile(chore) {
      if (chore === "kinds") return templates.watch(neededKinds(hub, propagator));
      for (const binding of bindings.cache.list()) queue.add(boundIdentity(binding));
      for (const { identity } of templates.list("Namespace")) queue.add(identity);
    },
  });
  const touch = (identity: string, gone: boolean): void => {
    queue.add(identity);
    if (gone) chores.addAfter("kinds", 5_000);
    else if (!templates.cacheOf(splitIdentity(identity).groupKind)) chores.addAfter("kinds", 10);
  };

  templates.onChange((after, before) => {
    const { identity } = latest(after, before);
    if (!after && before) propagator.deleted.set(identity, before);
    if (after?.hash === before?.hash && !declarationChanged(after, before)) return;
    // An edit goes ahead of a backlog of new templates.
    queue.add(identity, after && before ? "urgent" : "normal");
  });
  templates.onSynced((kind) => {
    for (const identity of placedIdentities(hub, propagator)) {
      if (splitIdentity(identity).groupKind === kind) queue.add(identity);
    }
  });

  const touchMatches = (policy: PropagationPolicy): void => {
    for (const kind of new Set(policy.spec.resourceSelectors.map(groupKind))) {
      for (const template of templates.list(kind, policy.metadata.namespace)) {
        if (matchOf(policy, template)) queue.add(template.identity);
      }
    }
  };
  policies.subscribe((after, before) => {
    chores.add("kinds");
    for (const policy of [after, before]) if (policy) touchMatches(policy);
  }, signal);

  bindings.cache.subscribe((after, before) => {
    if (!declarationChanged(after, before)) return;
    if (before) touch(boundIdentity(before), !after);
    if (after) touch(boundIdentity(after), false);
  }, signal);
  hub.works.subscribe((after, before) => {
    const identity = (before && templateOf(before)) ?? (after && templateOf(after));
    if (identity && declarationChanged(after, before)) touch(identity, !after);
  }, signal);
  hub.clusters.subscribe((after, before) => {
    if (affectsPlacement(after, before)) chores.addAfter("everything", 20);
  }, signal);
  hub.discovery.onChange(() => chores.add("kinds"), signal);

  chores.add("kinds");
  await chores.run(signal);
}
