// What `towline restore` and the hub both know.

import { HUB_NAMESPACE } from "./keys.ts";
import { shortHash } from "./names.ts";

/** While this ConfigMap exists, the hub's API server holds only part of a backup, and no hub replica acts on it. */
export const RESTORE_MARKER = { namespace: HUB_NAMESPACE, name: "towline-restore" };

/** Whoever holds this Lease may write Works: the leading replica, or a restore. */
export const LEADER_LEASE = { namespace: HUB_NAMESPACE, name: "towline-hub" };

/** Their UIDs go into a hash that Works keep, so the list must never change. */
export const POLICY_CRDS: readonly string[] = [
  "propagationpolicies",
  "clusterpropagationpolicies",
  "overridepolicies",
  "clusteroverridepolicies",
  "replicaschedulingpolicies",
].map((plural) => `${plural}.policy.karmada.io`);

/** Changes when one of the policy CRDs is made again. */
export function hashPolicyCrds(uidOf: (crdName: string) => string | undefined): string {
  return shortHash(POLICY_CRDS.map((name) => uidOf(name)).join());
}
