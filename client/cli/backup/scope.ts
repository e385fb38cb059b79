// What a backup holds, and in which order. Everything here is pure.

import { CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { FOOS } from "../../../kube/api/foo.ts";
import { CA_SECRET } from "../../../kube/api/keyring.ts";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { ROLLOUTS } from "../../../kube/api/rollout.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { CRDS, NAMESPACES, SECRETS } from "../../../kube/client/builtin.ts";
import type { ServedResource, ServedVersion } from "../../../kube/client/served.ts";
import { isOurKind } from "../../../kube/kinds/custom-resource-definition.ts";
import { groupKind, keyOf, type ManagedFieldsEntry, type Manifest } from "../../../kube/meta/objects.ts";
import type { Kind } from "./archive.ts";

type Typed = Pick<Manifest, "apiVersion" | "kind">;

export const isKind = (type: Typed, ...kinds: readonly Typed[]): boolean =>
  kinds.some((kind) => groupKind(kind) === groupKind(type));

export const isBinding = (type: Typed): boolean => isKind(type, RESOURCE_BINDINGS, CLUSTER_RESOURCE_BINDINGS);

export const isAuthority = (object: Manifest): boolean =>
  isKind(object, SECRETS) && keyOf(object.metadata) === keyOf(CA_SECRET);

/** False in host mode. A policy's CRD would not tell, since a host cluster may have those from Karmada. */
export function keepsTemplates(served: readonly ServedVersion[]): boolean {
  return served.some(({ resources }) => resources.some((resource) => isKind(resource, ROLLOUTS)));
}

/** These record what one API server did, and mean nothing to another. */
const PASSING = [
  "Event",
  "Event.events.k8s.io",
  "IPAddress.networking.k8s.io",
  "CertificateSigningRequest.certificates.k8s.io",
];

/** These could refuse objects that were stored before them. */
const isGate = (type: Typed): boolean =>
  type.apiVersion.startsWith("admissionregistration.k8s.io/") ||
  ["ResourceQuota", "LimitRange"].includes(groupKind(type));

/** An object comes after what it lives in, and after what the hub's records in it name by UID. */
function rankOf(type: Typed): number {
  const first = [CRDS, NAMESPACES, CLUSTERS].findIndex((kind) => isKind(type, kind));
  if (first >= 0) return first;
  if (isKind(type, WORKS)) return 6;
  if (isBinding(type)) return 5;
  return isGate(type) ? 4 : 3;
}

/** Each kind that is saved, once. `storedAs` gives a custom kind's stored version, in which no field is pruned. */
export function kindsToSave(served: readonly ServedVersion[], storedAs: ReadonlyMap<string, string>): Kind[] {
  const isWhole = keepsTemplates(served);
  const isSaved = (resource: ServedResource): boolean =>
    isWhole
      ? resource.watchable && !PASSING.includes(groupKind(resource))
      : isKind(resource, NAMESPACES, SECRETS, CLUSTERS, FOOS, WORKS);
  const versions = Map.groupBy(served.flatMap(({ resources }) => resources).filter(isSaved), groupKind);
  return [...versions]
    .flatMap(([name, all]) => all.find(({ apiVersion }) => apiVersion === storedAs.get(name)) ?? all[0] ?? [])
    .map(({ apiVersion, kind, plural, namespaced, subresources }) => {
      return { apiVersion, kind, plural, namespaced, hasStatus: subresources.includes("status") };
    })
    .sort((a, b) => rankOf(a) - rankOf(b));
}

/** The hub installs its roles, admission policies, CRDs and hub-info by apply, and writes nothing else that way. */
function isInstaller({ manager = "", operation }: ManagedFieldsEntry): boolean {
  if (manager === "towline-hub") return operation === "Apply";
  return /^(kube-apiserver|clusterrole-aggregation-controller|api-priority-and-fairness-config-.*)$/.test(manager);
}

/** Whether a fresh hub has its own of this object, which an older one must not replace. */
function comesWithEveryHub(object: Manifest): boolean {
  const { name, namespace, labels = {}, managedFields = [] } = object.metadata;
  const writers = managedFields.filter(({ subresource }) => subresource !== "status");
  if (writers.length > 0 && writers.every(isInstaller)) return true;
  if (isKind(object, CRDS)) return isOurKind(name);
  if (groupKind(object) === "Lease.coordination.k8s.io")
    return namespace === HUB_NAMESPACE || namespace === "kube-system";
  return labels["kube-aggregator.kubernetes.io/automanaged"] !== undefined;
}

/**
 * A hub in host mode shares its API server, so only Towline's own objects are saved there. `usedNamespaces` are those
 * that hold them.
 */
export function isSaved(object: Manifest, usedNamespaces: ReadonlySet<string> | undefined): boolean {
  const { name, namespace } = object.metadata;
  if (usedNamespaces) {
    if (isKind(object, NAMESPACES)) return usedNamespaces.has(name);
    return !isKind(object, SECRETS) || isAuthority(object) || String(object.type).startsWith("towline.dev/");
  }
  // Helm would take the record of the hub's own release for the new install's.
  if (namespace === HUB_NAMESPACE && name.startsWith("sh.helm.release.v1.")) return false;
  return !comesWithEveryHub(object);
}
