import type { Json } from "./server.ts";

export function deployment(namespace: string, name: string, replicas = 2, image = "web:1"): Json {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "web", image }] } };
  const spec = { replicas, selector: { matchLabels: labels }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { namespace, name, labels }, spec };
}

export function configMap(namespace: string, name: string, data: Json = { key: "value" }): Json {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name }, data };
}

/** A PropagationPolicy, in the object's namespace, that selects it by name. */
export function policyFor({ apiVersion, kind, metadata }: Json, spec: Json = {}, name = "policy"): Json {
  return {
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "PropagationPolicy",
    metadata: { namespace: metadata.namespace, name },
    spec: { resourceSelectors: [{ apiVersion, kind, name: metadata.name }], ...spec },
  };
}

export function onClusters(...clusterNames: string[]): Json {
  return { placement: { clusterAffinity: { clusterNames } } };
}

export function byWeights(weights: Record<string, number>): Json {
  const staticWeightList = Object.entries(weights).map(([name, weight]) => ({
    targetCluster: { clusterNames: [name] },
    weight,
  }));
  const replicaScheduling = {
    replicaSchedulingType: "Divided",
    replicaDivisionPreference: "Weighted",
    weightPreference: { staticWeightList },
  };
  return { placement: { clusterAffinity: { clusterNames: Object.keys(weights) }, replicaScheduling } };
}

export function work(cluster: string, name: string, manifests: Json[], spec: Json = {}): Json {
  return {
    apiVersion: "work.karmada.io/v1alpha1",
    kind: "Work",
    metadata: { namespace: `karmada-es-${cluster}`, name },
    spec: { workload: { manifests }, ...spec },
  };
}

/** A namespaced kind in `example.test` that takes any field. */
export function crd(kind: string, version: Json = {}): Json {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.example.test` },
    spec: {
      group: "example.test",
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} }, ...version }],
    },
  };
}

export function clusterPolicyFor(object: Json, spec: Json, name: string): Json {
  const { apiVersion, kind, metadata } = object;
  const resourceSelectors = [{ apiVersion, kind, name: metadata.name, namespace: metadata.namespace }];
  return { ...policyFor(object, { resourceSelectors, ...spec }), kind: "ClusterPropagationPolicy", metadata: { name } };
}

/** Without a namespace, a ClusterOverridePolicy. */
export function override(namespace: string | undefined, name: string, spec: Json): Json {
  const kind = namespace ? "OverridePolicy" : "ClusterOverridePolicy";
  return { apiVersion: "policy.karmada.io/v1alpha1", kind, metadata: { namespace, name }, spec };
}

/** What a member's Deployment controller would report, once all replicas are available or none is. */
export function deploymentStatus({ metadata, spec: { replicas } }: Json, healthy = true): Json {
  const available = healthy ? replicas : 0;
  const counts = { replicas, updatedReplicas: replicas, readyReplicas: available, availableReplicas: available };
  return { status: { observedGeneration: metadata.generation, ...counts } };
}

/** A Bundle with inline manifests. Without a namespace, a ClusterBundle. */
export function bundle(namespace: string | undefined, name: string, manifests: Json[], spec: Json = {}): Json {
  const kind = namespace ? "Bundle" : "ClusterBundle";
  return { apiVersion: "towline.dev/v1alpha1", kind, metadata: { namespace, name }, spec: { manifests, ...spec } };
}
