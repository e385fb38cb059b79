import type { MetricSpec } from "../../../kube/api/autoscaling.ts";
import { PODS } from "../../../kube/client/builtin.ts";
import { groupVersionPath, segment } from "../../../kube/client/resources.ts";
import { hasStatus } from "../../../kube/meta/errors.ts";
import { dig, digObjects, type JsonObject } from "../../../kube/meta/json.ts";
import { groupKind, splitApiVersion } from "../../../kube/meta/objects.ts";
import { isQuantity } from "../../../kube/meta/quantity.ts";
import type { LabelSelector } from "../../../kube/meta/selectors.ts";
import type { MemberContext } from "../../apply/context.ts";
import { millisOf, type Sample } from "./tally.ts";

const RESOURCE_API = "metrics.k8s.io/v1beta1";
const CUSTOM_API = "custom.metrics.k8s.io";
const EXTERNAL_API = "external.metrics.k8s.io/v1beta1";
const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1_000, ms: 1 };

type Member = Pick<MemberContext, "client" | "discovery">;
type Query = Record<string, string | undefined>;
type Source<Field extends keyof MetricSpec> = NonNullable<MetricSpec[Field]>;

function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): string | undefined {
  const terms = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === "Exists") return key;
    return operator === "DoesNotExist" ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join(",")})`;
  });
  return [...Object.entries(matchLabels).map((pair) => pair.join("=")), ...terms].join(",") || undefined;
}

/** A duration as Go writes one, such as `1m0.5s`. */
function durationMs(text: unknown): number {
  const parts = [...String(text).matchAll(/([\d.]+)(ms|h|m|s)/g)];
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

/** No value is not zero: to take it so would scale a workload down because its metric broke. */
function sumOf(items: readonly JsonObject[]): number {
  if (items.length === 0 || !items.every(({ value }) => isQuantity(value))) throw new Error("the metric has no value");
  return items.reduce((sum, { value }) => sum + millisOf(value), 0);
}

/** The member's three metrics APIs, for one call. Every request stays within one namespace. */
export class MetricSources {
  readonly #member: Member;
  readonly #namespace: string;
  readonly #podSelector: string | undefined;
  #usage: Promise<JsonObject[]> | undefined;

  constructor(member: Member, namespace: string, podSelector: string | undefined) {
    this.#member = member;
    this.#namespace = namespace;
    this.#podSelector = podSelector || undefined;
  }

  /** By pod. One that lacks the resource in any container that counts has no sample. */
  async usage(resource: string, container: string | undefined): Promise<Map<string, Sample>> {
    this.#usage ??= this.#read([RESOURCE_API], [PODS.plural], { labelSelector: this.#podSelector });
    const samples = new Map<string, Sample>();
    for (const pod of await this.#usage) {
      const amounts = digObjects(pod, "containers")
        .filter(({ name }) => !container || name === container)
        .map((each) => dig(each, "usage", resource));
      if (amounts.length === 0 || !amounts.every(isQuantity)) continue;
      const value = amounts.reduce((sum: number, amount) => sum + millisOf(amount), 0);
      const sinceMs = Date.parse(String(pod.timestamp)) - durationMs(pod.window);
      samples.set(String(dig(pod, "metadata", "name")), { value, sinceMs });
    }
    return samples;
  }

  async ofPods({ metric }: Source<"pods">): Promise<Map<string, Sample>> {
    const items = await this.#custom([PODS.plural, "*"], metric, this.#podSelector);
    return new Map(
      items
        .filter(({ value }) => isQuantity(value))
        .map((item) => [String(dig(item, "describedObject", "name")), { value: millisOf(item.value) }]),
    );
  }

  async ofObject({ describedObject: { apiVersion = "v1", kind, name }, metric }: Source<"object">): Promise<number> {
    // As in Kubernetes, a Namespace means the workload's own, whatever name is given.
    if (groupKind({ apiVersion, kind }) === "Namespace") return sumOf(await this.#custom(["metrics"], metric));
    const [resource] = this.#member.discovery.versionsOf(groupKind({ apiVersion, kind }));
    if (!resource) throw new Error(`this cluster does not serve ${kind} in ${apiVersion}`);
    if (!resource.namespaced) throw new Error(`a ${kind} is not in the workload's namespace`);
    const { group } = splitApiVersion(apiVersion);
    return sumOf(await this.#custom([group ? `${resource.plural}.${group}` : resource.plural, name], metric));
  }

  async external({ metric }: Source<"external">): Promise<number> {
    return sumOf(await this.#read([EXTERNAL_API], [metric.name], { labelSelector: selectorText(metric.selector) }));
  }

  #custom(of: readonly string[], metric: Source<"pods">["metric"], labelSelector?: string): Promise<JsonObject[]> {
    const query = { labelSelector, metricLabelSelector: selectorText(metric.selector) };
    return this.#read([`${CUSTOM_API}/v1beta2`, `${CUSTOM_API}/v1beta1`], [...of, metric.name], query);
  }

  /** From the first of these versions that has it. */
  async #read(apiVersions: readonly string[], parts: readonly string[], query: Query): Promise<JsonObject[]> {
    const below = ["namespaces", this.#namespace, ...parts].map(segment).join("/");
    const { group } = splitApiVersion(apiVersions[0] ?? "");
    for (const apiVersion of apiVersions) {
      try {
        const path = `${groupVersionPath(apiVersion)}/${below}`;
        return digObjects(await this.#member.client.request({ method: "GET", path, query }), "items");
      } catch (cause) {
        if (!hasStatus(cause, 404)) throw new Error(`cannot read ${group}`, { cause });
      }
    }
    throw new Error(`${group} is not served here, or does not have the metric`);
  }
}
