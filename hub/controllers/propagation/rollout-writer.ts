import { type Binding, boundIdentity } from "../../../kube/api/binding.ts";
import { chooseName } from "../../../kube/api/names.ts";
import { rolloutsIn } from "../../../kube/api/rollout.ts";
import { SECRETS } from "../../../kube/client/builtin.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf } from "../../../kube/meta/objects.ts";
import { type Revision, toSecret } from "../../model/revision.ts";
import type { Sync } from "../../plan/model.ts";
import type { RolloutPlan } from "../../plan/rollout/outcome.ts";
import { afterDeletion } from "../../plan/rollout/policy-gone.ts";
import type { Ports } from "./propagator.ts";

/** Stores what a plan says of staged rollouts: a workload's progress, or the versions of its configuration. */
export async function writeRecords(
  hub: Ports,
  identity: string,
  plan: Sync,
  binding: Binding | undefined,
): Promise<void> {
  const { versions, rollout } = plan;
  if (versions) {
    // A new version of a ConfigMap or Secret is stored before those go that no revision names any more.
    await storeRevisions(hub, identity, versions.drafts);
    await deleteRevisions(hub, identity, (number) => versions.obsolete.includes(number));
  } else if (!rollout) await (binding ? forgetRollout : retireRollout)(hub, identity);
  if (binding && rollout?.record) await writeRollout(hub, binding, rollout.record);
}

async function storeRevisions(
  { client, catalog }: Ports,
  identity: string,
  drafts: readonly Revision[],
): Promise<void> {
  const { revisions } = catalog.rollouts;
  for (const draft of drafts) {
    const secret = toSecret(identity, draft);
    const metadata = revisions.get(keyOf(secret.metadata))?.metadata;
    revisions.absorb(
      await (metadata ? client.replace(SECRETS, { ...secret, metadata }) : client.create(SECRETS, secret)),
    );
  }
}

async function deleteRevisions(hub: Ports, identity: string, where: (number: number) => boolean): Promise<void> {
  for (const { number, metadata } of hub.catalog.rollouts.revisionsOf(identity)) {
    if (where(number)) await hub.client.delete(SECRETS, metadata);
  }
}

/** Stores the revisions, then the progress that names them. After a crash in between, the same plan is made again. */
async function writeRollout(
  hub: Ports,
  binding: Binding,
  { status, drafts, kinds }: NonNullable<RolloutPlan["record"]>,
): Promise<void> {
  const { client } = hub;
  const cache = hub.catalog.rollouts;
  const identity = boundIdentity(binding);
  await storeRevisions(hub, identity, drafts);

  const { namespace } = binding.metadata;
  const [resource, records] = [rolloutsIn(namespace), cache.rollouts.cacheFor(namespace)];
  let rollout = cache.rolloutOf(identity);
  if (!rollout) {
    const { apiVersion, kind, name } = binding.spec.resource;
    const isTaken = (each: string): boolean => records.get(keyOf({ namespace, name: each })) !== undefined;
    const metadata = { namespace, name: chooseName(binding.metadata.name, identity, isTaken) };
    rollout = records.absorb(
      await client.create(resource, { metadata, spec: { resource: { apiVersion, kind, name }, kinds } }),
    );
  }
  // The kinds guard the history, so they are stored before it.
  if (!jsonEqual(kinds, rollout.spec.kinds))
    rollout = records.absorb(await client.replace(resource, { ...rollout, spec: { ...rollout.spec, kinds } }));
  if (!jsonEqual(status, rollout.status)) {
    records.absorb(await client.replace(resource, { ...rollout, status }, "status"));
  }

  await deleteRevisions(hub, identity, (number) => !status.history.some(({ revision }) => revision === number));
}

/** For a workload that has gone. Under a Manual stage, a note of it stays for a while, and none of its content. */
export async function retireRollout(hub: Ports, identity: string): Promise<void> {
  const cache = hub.catalog.rollouts;
  const rollout = cache.rolloutOf(identity);
  const status = afterDeletion(rollout?.status, Date.now());
  if (!rollout || !status) return forgetRollout(hub, identity);
  const { namespace } = rollout.metadata;
  if (!jsonEqual(status, rollout.status)) {
    const written = await hub.client.replace(rolloutsIn(namespace), { ...rollout, status }, "status");
    cache.rollouts.cacheFor(namespace).absorb(written);
  }
  await deleteRevisions(hub, identity, () => true);
}

/** For a workload that no RolloutPolicy selects. */
async function forgetRollout(hub: Ports, identity: string): Promise<void> {
  const rollout = hub.catalog.rollouts.rolloutOf(identity);
  if (rollout) await hub.client.delete(rolloutsIn(rollout.metadata.namespace), rollout.metadata);
  await deleteRevisions(hub, identity, () => true);
}
