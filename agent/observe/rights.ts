// Which rights the agent needs in its cluster, and which of them the API server denies it.

import { accountIn } from "../../kube/api/work.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { splitApiVersion } from "../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../kube/meta/timing.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import type { StoredWork } from "../store/record.ts";

export const AGENT_LEASE = "towline-agent";

export interface Right {
  readonly verb: string;
  /** As `kubectl auth can-i` takes it: `pods/log`, `deployments.apps`. */
  readonly resource: string;
  readonly name?: string;
  /** Where it is enough to hold it. Without any, it is needed across the cluster. */
  readonly namespaces?: readonly string[];
}

export interface Needs {
  readonly homeNamespace: string;
  readonly allows: { readonly logs: boolean; readonly inspect: boolean; readonly workloadMetrics?: boolean };
  readonly discovery: Pick<Discovery, "find">;
  readonly works: readonly Pick<StoredWork, "inventory" | "retainedBecause" | "specJson">[];
}

const REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
const REVIEWS_AT_ONCE = 4;

function rights(resource: string, verbs: string, scope?: Pick<Right, "name" | "namespaces">): Right[] {
  return verbs.split(" ").map((verb) => ({ verb, resource, ...scope }));
}

/** The agent's own needs, as its chart grants them, and those for each kind of which it has applied an object. */
export function neededRights({ homeNamespace, allows, discovery, works }: Needs): Right[] {
  const home = { namespaces: [homeNamespace] };
  const namespacesByKind = new Map<string, Set<string>>();
  for (const entry of works.flatMap((work) => (work.retainedBecause ? [] : work.inventory))) {
    const served = entry.uid ? discovery.find(entry) : undefined;
    if (!served) continue;
    const resource = [served.plural, splitApiVersion(served.apiVersion).group].filter(Boolean).join(".");
    const namespaces = namespacesByKind.get(resource) ?? new Set();
    namespacesByKind.set(resource, entry.namespace ? namespaces.add(entry.namespace) : namespaces);
  }
  const namespacesByAccount = new Map<string, Set<string>>();
  for (const { specJson, inventory } of works) {
    const account = accountIn(specJson);
    for (const { namespace } of inventory) {
      if (account && namespace)
        namespacesByAccount.set(account, (namespacesByAccount.get(account) ?? new Set<string>()).add(namespace));
    }
  }
  const owners = [...rights("replicasets.apps", "get"), ...rights("jobs.batch", "get")];
  return [
    ...rights("secrets", "get list watch create update patch delete", home),
    ...rights("leases.coordination.k8s.io", "create", home),
    ...rights("leases.coordination.k8s.io", "get update", { ...home, name: AGENT_LEASE }),
    ...rights("namespaces", "get list watch"),
    ...["nodes", "pods", "customresourcedefinitions.apiextensions.k8s.io"].flatMap((each) =>
      rights(each, "list watch"),
    ),
    ...["events", "replicasets.apps", "resourcequotas", "runtimeclasses.node.k8s.io"].flatMap((each) =>
      rights(each, "list"),
    ),
    ...(allows.logs ? [...rights("pods/log", "get"), ...owners] : []),
    ...(allows.inspect
      ? [...rights("events", "watch"), ...rights("pods", "get"), ...rights("pods.metrics.k8s.io", "list"), ...owners]
      : []),
    // Only some autoscalers need the custom and external APIs, and their status says if those are refused.
    ...(allows.workloadMetrics && !allows.inspect
      ? [...rights("pods.metrics.k8s.io", "list"), ...(allows.logs ? [] : rights("replicasets.apps", "get"))]
      : []),
    ...[...namespacesByAccount].flatMap(([name, namespaces]) =>
      rights("serviceaccounts", "impersonate", { name, namespaces: [...namespaces] }),
    ),
    ...[...namespacesByKind].flatMap(([resource, namespaces]) => [
      // A kind is watched across all namespaces.
      ...rights(resource, "list watch"),
      ...rights(resource, "get create patch delete", { namespaces: [...namespaces] }),
    ]),
  ];
}

async function isAllowed(client: KubeClient, { verb, resource: path, name }: Right, namespace = ""): Promise<boolean> {
  const [kind = "", subresource] = path.split("/");
  const [resource, ...group] = kind.split(".");
  const body = {
    apiVersion: "authorization.k8s.io/v1",
    kind: "SelfSubjectAccessReview",
    spec: { resourceAttributes: { verb, group: group.join("."), resource, subresource, name, namespace } },
  };
  return (await client.request<{ status: { allowed: boolean } }>({ method: "POST", path: REVIEWS, body })).status
    .allowed;
}

/** Those that the client lacks, sorted, as in `delete deployments.apps in shop`. */
export async function missingRights(client: KubeClient, needed: readonly Right[]): Promise<string[]> {
  if (await isAllowed(client, { verb: "*", resource: "*.*" })) return [];
  const missing = new Set<string>();
  await forEachOrThrow(needed, REVIEWS_AT_ONCE, async (right) => {
    if (await isAllowed(client, right)) return;
    if (!right.namespaces?.length) missing.add(`${right.verb} ${right.resource}`);
    for (const namespace of right.namespaces ?? []) {
      if (await isAllowed(client, right, namespace)) continue;
      missing.add(`${right.verb} ${right.resource} in ${namespace}`);
      return;
    }
  });
  return [...missing].sort();
}
