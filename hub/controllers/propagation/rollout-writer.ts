import { type Binding, boundIdentity } from "../../../kube/api/binding.ts";
import { chooseName } from "../../../kube/api/names.ts";
import { ROLLOUTS } from "../../../kube/api/rollout.ts";
import { SECRETS } from "../../../kube/client/builtin.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf } from "../../../kube/meta/objects.ts";
import { toSecret } from "../../model/revision.ts";
import type { Sync } from "../../plan/model.ts";
import type { RolloutPlan } from "../../plan/rollout/outcome.ts";
import type { Ports } from "./propagator.ts";

/** Stores what a plan says of staged rollouts: a workload's progress, or the versions of its configuration. */
export async function writeRecords(
  hub: Ports,
  identity: string,
  plan: Sync,
  binding: Binding | undefined,
): Promise<void> {
  const { client, catalog } = hub;
  const { versions, rollout } = plan;
  if (versions) {
    // A new version of a ConfigMap or Secret is stored before those go that no revision names any more.
    if (versions.draft)
      catalog.rollouts.revisions.absorb(await client.create(SECRETS, toSecret(identity, versions.draft)));
    await deleteRevisions(hub, identity, (number) => versions.obsolete.includes(number));
  } else if (!rollout) await forgetRollout(hub, identity);
  if (binding && rollout?.record) await writeRollout(hub, binding, rollout.record);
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
  { status, drafts }: NonNullable<RolloutPlan["record"]>,
): Promise<void> {
  const { client } = hub;
  const cache = hub.catalog.rollouts;
  const identity = boundIdentity(binding);
  for (const draft of drafts) {
    const secret = toSecret(identity, draft);
    const metadata = cache.revisions.get(keyOf(secret.metadata))?.metadata;
    cache.revisions.absorb(
      await (metadata ? client.replace(SECRETS, { ...secret, metadata }) : client.create(SECRETS, secret)),
    );
  }

  let rollout = cache.rolloutOf(identity);
  if (!rollout) {
    const { namespace } = binding.metadata;
    const { apiVersion, kind, name } = binding.spec.resource;
    const isTaken = (each: string): boolean => cache.rollouts.get(keyOf({ namespace, name: each })) !== undefined;
    const metadata = { namespace, name: chooseName(binding.metadata.name, identity, isTaken) };
    rollout = cache.rollouts.absorb(
      await client.create(ROLLOUTS, { metadata, spec: { resource: { apiVersion, kind, name } } }),
    );
  }
  if (!jsonEqual(status, rollout.status)) {
    cache.rollouts.absorb(await client.replace(ROLLOUTS, { ...rollout, status }, "status"));
  }

  await deleteRevisions(hub, identity, (number) => !status.history.some(({ revision }) => revision === number));
}

/** For a workload that has gone, or that no RolloutPolicy selects. */
export async function forgetRollout(hub: Ports, identity: string): Promise<void> {
  const rollout = hub.catalog.rollouts.rolloutOf(identity);
  if (rollout) await hub.client.delete(ROLLOUTS, rollout.metadata);
  await deleteRevisions(hub, identity, () => true);
}
