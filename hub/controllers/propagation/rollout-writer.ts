import type { Binding } from "../../../kube/api/binding.ts";
import { boundIdentity } from "../../../kube/api/binding.ts";
import { chooseName } from "../../../kube/api/names.ts";
import { ROLLOUTS } from "../../../kube/api/rollout.ts";
import { SECRETS } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { keyOf } from "../../../kube/meta/objects.ts";
import { toSecret } from "../../model/revision.ts";
import type { Sync } from "../../plan/model.ts";
import type { RolloutPlan } from "../../plan/rollout/outcome.ts";
import type { VersionPlan } from "../../plan/rollout/versions.ts";
import type { RolloutCache } from "../../state/rollouts.ts";
import type { Ports } from "./propagator.ts";

/** Stores what a plan says of staged rollouts: a workload's progress, or the versions of its configuration. */
export async function writeRecords(
  { client, catalog }: Ports,
  identity: string,
  plan: Sync,
  binding: Binding | undefined,
): Promise<void> {
  if (plan.versions) await writeVersions(client, catalog.rollouts, identity, plan.versions);
  else if (!plan.rollout) await forgetRollout(client, catalog.rollouts, identity);
  if (binding && plan.rollout?.record) await writeRollout(client, catalog.rollouts, binding, plan.rollout.record);
}

/** Stores the revisions, then the progress that names them. After a crash in between, the same plan is made again. */
async function writeRollout(
  client: KubeClient,
  cache: RolloutCache,
  binding: Binding,
  { status, drafts }: NonNullable<RolloutPlan["record"]>,
): Promise<void> {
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

  for (const { number, metadata } of cache.revisionsOf(identity)) {
    if (!status.history.some(({ revision }) => revision === number)) await client.delete(SECRETS, metadata);
  }
}

/** Stores a new version of a ConfigMap or Secret, and deletes those that no revision names any more. */
async function writeVersions(
  client: KubeClient,
  cache: RolloutCache,
  identity: string,
  { draft, obsolete }: VersionPlan,
): Promise<void> {
  if (draft) cache.revisions.absorb(await client.create(SECRETS, toSecret(identity, draft)));
  for (const { number, metadata } of cache.revisionsOf(identity)) {
    if (obsolete.includes(number)) await client.delete(SECRETS, metadata);
  }
}

/** For a workload that has gone, or that no RolloutPolicy selects. */
export async function forgetRollout(client: KubeClient, cache: RolloutCache, identity: string): Promise<void> {
  const rollout = cache.rolloutOf(identity);
  if (rollout) await client.delete(ROLLOUTS, rollout.metadata);
  for (const { metadata } of cache.revisionsOf(identity)) await client.delete(SECRETS, metadata);
}
