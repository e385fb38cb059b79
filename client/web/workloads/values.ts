// Small pure readings of workloads, pods and names, which several of these screens share.

import { nameOfKey, splitApiVersion, splitIdentity } from "../../../kube/meta/objects.ts";
import type { PodRow } from "../../cli/ui/workloads/member-rows.ts";
import type { ObjectRef, Placement, Replicas } from "../../index.ts";
import type { Tone } from "../components/health.ts";
import { typeOfGroupKind } from "../components/paths.ts";
import { compareNames } from "../components/text.ts";

export const readyOf = (replicas: Replicas | undefined): string =>
  replicas ? `${replicas.ready}/${replicas.desired}` : "";

/** A copy's ready replicas, or a Bundle's healthy objects. */
export function figureOf({ replicas, tally }: Placement): string {
  if (!tally) return readyOf(replicas);
  return `${tally.healthy}/${tally.healthy + tally.progressing + tally.unhealthy + tally.unknown}`;
}

const ON_ITS_WAY = /^(Pending|Running|ContainerCreating|PodInitializing|Terminating|SchedulingGated|Init:\d+\/\d+)$/;

/** Any status that kubectl has for neither a healthy pod nor one on its way is a failure. */
export function podTone({ status, isReady }: Pick<PodRow, "status" | "isReady">): Tone {
  if ((status === "Running" && isReady) || status === "Completed" || status === "Succeeded") return "good";
  if (status === "Unknown") return "unknown";
  return ON_ITS_WAY.test(status) ? "busy" : "bad";
}

export const distinct = (texts: readonly string[]): string[] => [...new Set(texts)].filter(Boolean).sort(compareNames);

/** From `Deployment.apps/shop/web`. */
export function refOfIdentity(identity: string): ObjectRef {
  const { groupKind, key } = splitIdentity(identity);
  const { namespace = "", name } = nameOfKey(key);
  return { ...typeOfGroupKind(groupKind), namespace, name };
}

/** Names in a fleet differ at either end, so a long one loses its middle. */
export function shortened(name: string, most: number): string {
  if (name.length <= most) return name;
  const head = Math.floor((most - 1) / 2);
  return `${name.slice(0, head)}…${name.slice(head + 1 - most)}`;
}

/** An operator may make pods for any custom kind, so only Kubernetes' own kinds are ruled out. */
export function mayHavePods({ apiVersion, kind, namespace }: ObjectRef): boolean {
  if (!namespace) return kind === "ClusterBundle";
  const { group } = splitApiVersion(apiVersion);
  if (!group) return kind === "Pod" || kind === "ReplicationController";
  return !["autoscaling", "policy", "networking.k8s.io", "rbac.authorization.k8s.io"].includes(group);
}
