// Short ways to write the showcase's objects. The browser tests write their own with them too.

import { FAILURE_ANNOTATION, type Failure } from "../../simulator/failures.ts";
import type { LocalCluster } from "../cluster.ts";

export interface Manifest {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly namespace?: string; readonly labels?: object };
  readonly [field: string]: unknown;
}

export interface PodOptions {
  readonly version?: string;
  readonly cpu?: string;
  /** How the simulated nodes make its containers fail. */
  readonly failure?: Failure;
  /** More fields of the container, and of the pod's spec. */
  readonly container?: object;
  readonly pod?: object;
}

export const KARMADA_POLICY = "policy.karmada.io/v1alpha1";
export const TOWLINE = "towline.dev/v1alpha1";

/** `key` is `namespace/name`, or a name alone. */
export function object(apiVersion: string, kind: string, key: string, fields: object = {}): Manifest {
  const [name = "", namespace] = key.split("/").reverse();
  return { apiVersion, kind, metadata: { name, namespace, labels: { app: name } }, ...fields };
}

export function podTemplate(name: string, options: PodOptions = {}): object {
  const { version = "1.0.0", cpu = "250m", failure, container, pod } = options;
  const resources = { requests: { cpu, memory: "256Mi" }, limits: { memory: "256Mi" } };
  return {
    metadata: { labels: { app: name }, annotations: failure && { [FAILURE_ANNOTATION]: failure } },
    spec: { containers: [{ name, image: `example.com/${name}:${version}`, resources, ...container }], ...pod },
  };
}

/** A Deployment, StatefulSet or DaemonSet. */
export function app(kind: string, key: string, spec: object, options?: PodOptions): Manifest {
  const base = object("apps/v1", kind, key);
  const { name } = base.metadata;
  return { ...base, spec: { selector: { matchLabels: { app: name } }, template: podTemplate(name, options), ...spec } };
}

export function deployment(key: string, replicas: number, options?: PodOptions): Manifest {
  return app("Deployment", key, { replicas }, options);
}

function selecting(kind: string, apiVersion: string, template: Manifest, spec: object, name?: string): Manifest {
  const { namespace, name: selected } = template.metadata;
  return {
    apiVersion,
    kind: namespace ? kind : `Cluster${kind}`,
    metadata: { namespace, name: name ?? selected },
    spec: { resourceSelectors: [{ apiVersion: template.apiVersion, kind: template.kind, name: selected }], ...spec },
  };
}

/** The policy that places a template in these clusters. It has the template's name unless it is given one. */
export function placing(
  template: Manifest,
  clusterNames: readonly string[],
  { name, placement, ...spec }: { name?: string; placement?: object; propagateDeps?: boolean } = {},
): Manifest {
  const placed = { ...spec, placement: { clusterAffinity: { clusterNames }, ...placement } };
  return selecting("PropagationPolicy", KARMADA_POLICY, template, placed, name);
}

/** A template and the policy that places it. */
export function placed(...args: Parameters<typeof placing>): Manifest[] {
  return [placing(...args), args[0]];
}

export function overriding(template: Manifest, overrideRules: readonly object[]): Manifest {
  return selecting("OverridePolicy", KARMADA_POLICY, template, { overrideRules });
}

export function staging(template: Manifest, stages: readonly object[], spec: object = {}): Manifest {
  return selecting("RolloutPolicy", TOWLINE, template, { stages, ...spec });
}

/** Applies the objects in their order. */
export async function apply(cluster: LocalCluster, items: readonly Manifest[]): Promise<void> {
  const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  await cluster.kubectl(["apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-"], list);
}
