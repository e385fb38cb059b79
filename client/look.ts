import { isObject, parseJson } from "../kube/meta/json.ts";
import { compareText, keyOf, type Manifest } from "../kube/meta/objects.ts";
import type { LookRequest, LookResponse } from "../proto/towline/v1/inspect.ts";
import { Subject } from "../proto/towline/v1/look.ts";
import type { CallOptions, Client, Given } from "./types.ts";

/** A Kubernetes object, as one member has it. */
export interface InCluster {
  readonly cluster: string;
  readonly object: Manifest;
}

export interface Found {
  /** In order of cluster, namespace and name. */
  readonly items: InCluster[];
  /** The clusters whose answers are missing or incomplete. */
  readonly failures: { readonly cluster: string; readonly error: string }[];
}

function parseObject(json: string): Manifest | undefined {
  try {
    const object = parseJson<Manifest>(json);
    return isObject(object.metadata) && typeof object.metadata.name === "string" ? object : undefined;
  } catch {
    return undefined;
  }
}

/** The hub passes on what an agent sends unread, so text that is no object counts as that cluster's failure. */
export function readResponse(response: LookResponse): { objects: Manifest[]; deleted: Manifest[]; error: string } {
  const [objects, deleted] = [response.objectsJson.map(parseObject), response.deletedJson.map(parseObject)];
  const isBroken = objects.includes(undefined) || deleted.includes(undefined);
  return {
    objects: objects.filter((each) => each !== undefined),
    deleted: deleted.filter((each) => each !== undefined),
    error: response.error || (isBroken ? "the agent sent something that is no Kubernetes object" : ""),
  };
}

/** The whole answer to a look, in memory. */
export async function findAll(
  client: Pick<Client, "look">,
  request: Given<Omit<LookRequest, "watch">>,
  options?: CallOptions,
): Promise<Found> {
  const found: Found = { items: [], failures: [] };
  for await (const response of client.look({ ...request, watch: false }, options)) {
    const { cluster } = response;
    const { objects, error } = readResponse(response);
    found.items.push(...objects.map((object) => ({ cluster, object })));
    if (error) found.failures.push({ cluster, error });
  }
  found.items.sort(
    (a, b) => compareText(a.cluster, b.cluster) || compareText(keyOf(a.object.metadata), keyOf(b.object.metadata)),
  );
  return found;
}

/**
 * The pods of delivered workloads. `ref` narrows them to those of one workload, Bundle or Foo, or to one pod. It may also
 * name a workload inside a Bundle. What was never delivered has no pods.
 */
export function findPods(
  client: Pick<Client, "look">,
  request: Given<Omit<LookRequest, "subject" | "watch">>,
  options?: CallOptions,
): Promise<Found> {
  return findAll(client, { ...request, subject: Subject.SUBJECT_PODS }, options);
}
