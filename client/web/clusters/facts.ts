// What the screens work out from a cluster.

import { parseMillis } from "../../../kube/meta/quantity.ts";
import type { Cluster } from "../../index.ts";
import { labelTexts } from "../components/text.ts";

export interface Use {
  readonly used: number;
  readonly total: number;
}

const amountOf = (quantity: string | undefined): number => Number(parseMillis(quantity)) / 1000;

/** What pods request of a resource, and what the nodes offer. */
export function requested({ allocated, allocatable }: Cluster, resource: string): Use {
  return { used: amountOf(allocated[resource]), total: amountOf(allocatable[resource]) };
}

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const AMOUNTS = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/** `1.5 of 16 cores`, `0.5 of 64 GiB`: both amounts are in the unit that suits the total. */
export function describeUse(resource: string, { used, total }: Use): string {
  const isBytes = /memory$|storage$|^hugepages-/.test(resource);
  const power = isBytes ? Math.min(Math.floor(Math.log2(Math.max(total, 1)) / 10), BYTE_UNITS.length - 1) : 0;
  const [a, b] = [used, total].map((amount) => AMOUNTS.format(amount / 1024 ** power));
  return `${a} of ${b}${isBytes ? ` ${BYTE_UNITS[power]}` : resource === "cpu" ? " cores" : ""}`;
}

const FIRST_RESOURCES = ["cpu", "memory", "pods"];

/** The resources of which the cluster has any, the usual ones first. */
export function resourcesOf(cluster: Cluster): string[] {
  const all = new Set([...FIRST_RESOURCES, ...Object.keys(cluster.allocatable).sort()]);
  return [...all].filter((resource) => requested(cluster, resource).total > 0);
}

export function whyNotReady({ conditions }: Cluster): string {
  const ready = conditions.find(({ type }) => type === "Ready");
  return ready?.message || ready?.reason || "Its agent has yet to report.";
}

export function taintTexts({ taints }: Cluster): string[] {
  return taints.map(({ key, value, effect }) => `${key}${value && `=${value}`}:${effect}`);
}

export function searchTexts(cluster: Cluster): string[] {
  const { name, provider, region, zones, kubernetesVersion, labels } = cluster;
  return [name, provider, region, ...zones, kubernetesVersion, ...labelTexts(labels), ...taintTexts(cluster)];
}
