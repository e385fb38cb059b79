import { dig, digObjects } from "../meta/json.ts";
import { groupKind, type Manifest } from "../meta/objects.ts";
import { parseMillis } from "../meta/quantity.ts";
import { componentsOf, requestsOfComponent } from "./components.ts";
import { type Amounts, podLimits, podRequests, sumAmounts } from "./requests.ts";
import type { Component, FieldPath, KindRules } from "./rules.ts";
import { POD_TEMPLATE_SPEC } from "./workload.ts";

/** What an object takes from a quota, under the names that a ResourceQuota uses. */

type Type = Pick<Manifest, "apiVersion" | "kind">;

const ONE = 1_000n;
const CLAIM = "PersistentVolumeClaim";

/** Where a quota limits one of these, Kubernetes makes every container state it. */
export const MANDATORY: readonly string[] = ["requests.cpu", "requests.memory", "limits.cpu", "limits.memory"];

/** The name under which pods are counted that fail to state a mandatory resource. */
export function unstated(resource: string): string {
  return `unstated:${resource}`;
}

/** The one name of a resource that a quota may spell in several ways, as `requests.cpu` for `cpu`. */
export function resourceOf(key: string): string {
  if (/^count\/(pods|persistentvolumeclaims)$/.test(key)) return key.slice("count/".length);
  const isWhole = /^(requests\.|limits\.|pods$|persistentvolumeclaims$)|\.storageclass\.storage\.k8s\.io\//.test(key);
  return isWhole ? key : `requests.${key}`;
}

const REPLICATION_CONTROLLER = "ReplicationController";

export function takesQuota(type: Type, rules: KindRules): boolean {
  return Boolean(rules.hasPods) || [CLAIM, REPLICATION_CONTROLLER].includes(groupKind(type));
}

function countOf(value: unknown): bigint | undefined {
  return value === undefined || value === null ? undefined : parseMillis(value) / ONE;
}

/** The most pods that a built-in kind runs at once. A DaemonSet counts as one, and a CronJob as one run. */
function podCount(manifest: Manifest, rules: KindRules, podSpecPath: FieldPath): bigint {
  if (rules.isPod) return 1n;
  const spec = dig(manifest, ...podSpecPath.slice(0, -2));
  if (!manifest.apiVersion.startsWith("batch/")) {
    const isCounted = rules.replicas || !rules.hasPods;
    return (isCounted ? countOf(dig(spec, "replicas")) : undefined) ?? 1n;
  }
  // A CronJob that is suspended may still have a run going.
  if (spec === manifest.spec && dig(spec, "suspend") === true) return 0n;
  const parallelism = countOf(dig(spec, "parallelism")) ?? 1n;
  const completions = countOf(dig(spec, "completions")) ?? parallelism;
  return completions < parallelism ? completions : parallelism;
}

function states(holder: unknown, resource: string): boolean {
  const [part = "", name = ""] = resource.split(".");
  // A limit without a request is the request too.
  return [part, "limits"].some((each) => (dig(holder, "resources", each, name) ?? undefined) !== undefined);
}

function podUsage(podSpec: unknown): Amounts {
  const containers = [...digObjects(podSpec, "initContainers"), ...digObjects(podSpec, "containers")];
  const lacking = MANDATORY.filter((each) => !states(podSpec, each) && containers.some((one) => !states(one, each)));
  return new Map([
    ["pods", ONE],
    ...Array.from(podRequests(podSpec), ([name, millis]) => [`requests.${name}`, millis] as const),
    ...Array.from(podLimits(podSpec), ([name, millis]) => [`limits.${name}`, millis] as const),
    ...lacking.map((resource) => [unstated(resource), ONE] as const),
  ]);
}

function claimUsage(claim: unknown): Amounts {
  const storage = parseMillis(dig(claim, "spec", "resources", "requests", "storage"));
  const className =
    dig(claim, "metadata", "annotations", "volume.beta.kubernetes.io/storage-class") ??
    dig(claim, "spec", "storageClassName");
  const prefixes = typeof className === "string" ? ["", `${className}.storageclass.storage.k8s.io/`] : [""];
  return new Map(
    prefixes.flatMap((prefix) => [
      [`${prefix}persistentvolumeclaims`, ONE],
      [`${prefix}requests.storage`, storage],
    ]),
  );
}

/** A member refuses a negative amount, so one must not make room for another object. */
function times(amounts: Amounts, count: bigint): Amounts {
  const positive = count > 0n ? [...amounts].filter(([, millis]) => millis > 0n) : [];
  return new Map(positive.map(([name, millis]) => [name, millis * count]));
}

/** What `count` pods of this spec take, with the claims that are made for each. */
function usageOfPods(manifest: Manifest, path: FieldPath, count: bigint): Amounts {
  const podSpec = dig(manifest, ...path);
  const claims = [
    ...digObjects(manifest, "spec", "volumeClaimTemplates"),
    ...digObjects(podSpec, "volumes").flatMap((volume) => dig(volume, "ephemeral", "volumeClaimTemplate") ?? []),
  ];
  return sumAmounts([podUsage(podSpec), ...claims.map(claimUsage)].map((each) => times(each, count)));
}

/** A script states only requests, so it is charged no limits and no claims. */
function usageOfComponent(manifest: Manifest, component: Component): Amounts {
  const { podSpec, replicas, replicaRequirements } = component;
  if (podSpec && !replicaRequirements?.resourceRequest) return usageOfPods(manifest, podSpec, BigInt(replicas));
  const requests = Array.from(
    requestsOfComponent(manifest, component),
    ([name, millis]) => [`requests.${name}`, millis] as const,
  );
  return times(new Map([["pods", ONE], ...requests]), BigInt(replicas));
}

/** What a manifest takes in one cluster: its pods, and the claims that it is or that are made for its pods. */
export function usageOf(manifest: Manifest, rules: KindRules): Amounts {
  const kind = groupKind(manifest);
  if (kind === CLAIM) return times(claimUsage(manifest), 1n);
  const builtIn = rules.unlayered ?? rules;
  if (!builtIn.hasPods && kind !== REPLICATION_CONTROLLER)
    return sumAmounts(
      rules.hasPods ? componentsOf(manifest, rules).map((each) => usageOfComponent(manifest, each)) : [],
    );
  const paths = builtIn.podSpecs?.(manifest) ?? [POD_TEMPLATE_SPEC];
  return sumAmounts(paths.map((path) => usageOfPods(manifest, path, podCount(manifest, builtIn, path))));
}
