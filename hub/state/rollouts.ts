import { HUB_NAMESPACE, Label } from "../../kube/api/keys.ts";
import { shortHash } from "../../kube/api/names.ts";
import {
  CLUSTER_ROLLOUT_POLICIES,
  CLUSTER_ROLLOUTS,
  ROLLOUT_POLICIES,
  ROLLOUTS,
  type Rollout,
  type RolloutPolicy,
  rolledIdentity,
} from "../../kube/api/rollout.ts";
import { SECRETS } from "../../kube/client/builtin.ts";
import type { Secret } from "../../kube/meta/objects.ts";
import type { Indexer } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import { fromSecret, type StoredRevision } from "../model/revision.ts";
import { ScopedCaches } from "./scoped-caches.ts";
import type { Uses } from "./state.ts";

const byTemplate: Indexer<Rollout> = (rollout) => [rolledIdentity(rollout)];
const byOwner: Indexer<StoredRevision> = ({ metadata }) => [metadata.labels?.[Label.revisionOf] ?? ""];

/** Rollout policies, the progress of each workload, and its revisions. */
export class RolloutCache {
  readonly policies: ScopedCaches<RolloutPolicy>;
  readonly rollouts: ScopedCaches<Rollout>;
  readonly revisions: Informer<Secret, StoredRevision>;

  constructor(hub: Uses<"watches">) {
    const { client, log } = hub;
    this.policies = new ScopedCaches(hub, ROLLOUT_POLICIES, CLUSTER_ROLLOUT_POLICIES);
    this.rollouts = new ScopedCaches(hub, ROLLOUTS, CLUSTER_ROLLOUTS);
    const selection = { namespace: HUB_NAMESPACE, labelSelector: Label.revisionOf };
    this.revisions = new Informer(client, SECRETS, { log, ...selection, transform: fromSecret });
  }

  policiesIn(namespace: string | undefined): RolloutPolicy[] {
    return this.policies.reaching(namespace);
  }

  rolloutOf(identity: string): Rollout | undefined {
    return this.rollouts.find(byTemplate, identity)[0];
  }

  revisionsOf(identity: string): StoredRevision[] {
    return this.revisions.size > 0 ? this.revisions.find(byOwner, shortHash(identity)) : [];
  }
}
