import type { Api } from "../fleet/api.ts";
import { sum } from "./results.ts";
import type { Rig } from "./rig.ts";
import { View } from "./view.ts";

/** The objects that the benchmark writes, and how it writes them. */

const WRITERS = 16;
export const FIRST_IMAGE = "nginx:1.27";

export interface Deployment {
  readonly metadata: { readonly generation: number };
  readonly spec: { readonly template: { readonly spec: { readonly containers: readonly { image: string }[] } } };
  readonly status?: { readonly readyReplicas?: number };
}

export interface Seen {
  readonly generation: number;
  readonly image: string | undefined;
  readonly ready: number | undefined;
}

export const deploymentsIn = (namespace: string): string => `/apis/apps/v1/namespaces/${namespace}/deployments`;
export const policiesIn = (namespace: string): string =>
  `/apis/policy.karmada.io/v1alpha1/namespaces/${namespace}/propagationpolicies`;

export function numbered(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
}

export function deployment(name: string): object {
  const labels = { app: name };
  const resources = { requests: { cpu: "10m", memory: "16Mi" } };
  const containers = [{ name: "web", image: FIRST_IMAGE, ports: [{ containerPort: 80 }], resources }];
  const spec = {
    replicas: 2,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers } },
  };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name, labels }, spec };
}

export function withImage(image: string): object {
  return { spec: { template: { spec: { containers: [{ name: "web", image }] } } } };
}

/** Without `clusterNames` it places in every cluster, and without `workloads` it selects every Deployment. */
export function policy(name: string, clusterNames?: readonly string[], workloads?: readonly string[]): object {
  const type = { apiVersion: "apps/v1", kind: "Deployment" };
  const resourceSelectors = workloads?.map((each) => ({ ...type, name: each })) ?? [type];
  const spec = { resourceSelectors, placement: clusterNames ? { clusterAffinity: { clusterNames } } : {} };
  return { apiVersion: "policy.karmada.io/v1alpha1", kind: "PropagationPolicy", metadata: { name }, spec };
}

/** As a client with sixteen connections would. The first failure rejects. */
export async function inParallel<T>(items: readonly T[], write: (item: T) => Promise<unknown>): Promise<void> {
  const waiting = items.values();
  const writer = async (): Promise<void> => {
    for (const item of waiting) await write(item);
  };
  await Promise.all(Array.from({ length: WRITERS }, writer));
}

export function viewDeployments(api: Api, namespace: string): Promise<View<Seen>> {
  return View.open(api, deploymentsIn(namespace), ({ metadata, spec, status }: Deployment) => ({
    generation: metadata.generation,
    image: spec.template.spec.containers[0]?.image,
    ready: status?.readyReplicas,
  }));
}

/** The Deployments of one namespace: where they are written, and what the members have of them. */
export interface Load {
  readonly namespace: string;
  /** Of the collection, on the hub and in the members alike. */
  readonly path: string;
  readonly views: readonly View<Seen>[];
  /** Resolves once every member holds so many. */
  untilAllHold(count: number): Promise<unknown>;
  untilAllRun(name: string, image: string): Promise<unknown>;
}

/** Creates a namespace on the hub, and resolves once it has reached the members. */
export async function openNamespace({ hubApi, memberApis, waitFor, display }: Rig, name: string): Promise<Load> {
  await hubApi.create("/api/v1/namespaces", { metadata: { name } });
  for (const api of memberApis) await waitFor(`namespace ${name}`, () => api.get(`/api/v1/namespaces/${name}`));
  const views = await Promise.all(memberApis.map((api) => viewDeployments(api, name)));
  const untilAll = (holds: (objects: ReadonlyMap<string, Seen>) => boolean): Promise<unknown> =>
    Promise.all(views.map((view) => view.until(holds)));
  return {
    namespace: name,
    path: deploymentsIn(name),
    views,
    untilAllHold: (count) =>
      untilAll(({ size }) => {
        display.count(sum(views.map(({ objects }) => objects.size)));
        return size >= count;
      }),
    untilAllRun: (workload, image) => untilAll((objects) => objects.get(workload)?.image === image),
  };
}
