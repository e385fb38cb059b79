import { dig, digObjects, isObject, type JsonObject } from "../../meta/json.ts";
import type { Manifest } from "../../meta/objects.ts";
import { isQuantity, parseMillis } from "../../meta/quantity.ts";
import { podDependencies } from "../dependencies.ts";
import { podRequests } from "../requests.ts";
import { BadValue } from "./values.ts";

/** The functions of Karmada's `kube` library, and the clock. A script can reach nothing else outside Lua. */

type Notation = "binary" | "decimal" | "exponent";

function millisOf(quantity: unknown): bigint {
  if (quantity === undefined) return 0n;
  if (!isQuantity(quantity)) throw new BadValue("an argument is not a quantity, such as 500m or 2Gi");
  return parseMillis(quantity);
}

function notationOf(quantity: unknown): Notation {
  if (typeof quantity !== "string") return "decimal";
  if (quantity.endsWith("i")) return "binary";
  return /[eE][-+]?\d+$/.test(quantity) ? "exponent" : "decimal";
}

/** Writes a quantity as Kubernetes does: with the largest suffix of its notation that leaves a whole number. */
function formatQuantity(millis: bigint, notation: Notation): string {
  if (millis % 1000n !== 0n) return `${millis}${notation === "exponent" ? "e-3" : "m"}`;
  let value = millis / 1000n;
  const isBinary = notation === "binary" && (value >= 1024n || value <= -1024n);
  const base = isBinary ? 1024n : 1000n;
  let steps = 0;
  for (; steps < 6 && value !== 0n && value % base === 0n; steps++) value /= base;
  if (steps === 0) return String(value);
  if (notation === "exponent") return `${value}e${3 * steps}`;
  return isBinary ? `${value}${"KMGTPE"[steps - 1]}i` : `${value}${"kMGTPE"[steps - 1]}`;
}

/** The sum is written in the notation of its first term that is not zero. */
function resourceAdd(...quantities: unknown[]): string {
  const total = quantities.reduce<bigint>((sum, each) => sum + millisOf(each), 0n);
  return formatQuantity(total, notationOf(quantities.find((each) => millisOf(each) !== 0n)));
}

function getResourceQuantity(quantity: unknown): number {
  const millis = millisOf(quantity);
  if (millis < 0n) throw new BadValue("the quantity is negative");
  return millis % 1000n === 0n ? Number(millis / 1000n) : Number(millis) / 1000;
}

function podSpecOf(template: unknown): unknown {
  if (!isObject(template)) throw new BadValue("the first argument must be a pod template");
  return template.spec;
}

function unlessEmpty(fields: JsonObject): JsonObject | undefined {
  const present = Object.entries(fields).filter(([, value]) => value && Object.keys(value).length > 0);
  return present.length > 0 ? Object.fromEntries(present) : undefined;
}

function accuratePodRequirements(template: unknown): JsonObject | undefined {
  const spec = podSpecOf(template);
  const requests = [...podRequests(spec)]
    .filter(([, millis]) => millis > 0n)
    .map(([name, millis]) => {
      const isBytes = /^(memory$|ephemeral-storage$|hugepages-)/.test(name);
      return [name, formatQuantity(millis, isBytes ? "binary" : "decimal")];
    });
  return unlessEmpty({
    resourceRequest: Object.fromEntries(requests),
    nodeClaim: unlessEmpty({
      nodeSelector: dig(spec, "nodeSelector"),
      tolerations: digObjects(spec, "tolerations"),
      hardNodeAffinity: dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"),
    }),
  });
}

/** Gives nil, not an empty list, for a pod that names nothing. Scripts written for Karmada may test for that. */
function getPodDependencies(template: unknown, namespace: unknown = "default"): unknown {
  if (typeof namespace !== "string") throw new BadValue("the second argument must be a namespace");
  const found = podDependencies({ metadata: { namespace } } as Manifest, podSpecOf(template));
  return found.length > 0 ? found : undefined;
}

function secondsAt(date: unknown): number {
  const [year, month, day, hour = 12, min = 0, sec = 0] = ["year", "month", "day", "hour", "min", "sec"].map(
    (name) => dig(date, name) as number | undefined,
  );
  const ms = Date.UTC(Number(year), Number(month) - 1, Number(day), hour, min, sec);
  if (Number.isNaN(ms)) throw new BadValue("a date needs a year, a month and a day");
  return ms / 1000;
}

export type Library = Readonly<Record<string, (...args: unknown[]) => unknown>>;

export function createLibrary(nowMs: () => number): Library {
  return {
    "kube.resourceAdd": resourceAdd,
    "kube.getResourceQuantity": getResourceQuantity,
    "kube.accuratePodRequirements": accuratePodRequirements,
    "kube.getPodDependencies": getPodDependencies,
    "os.time": (date) => (date === undefined ? Math.floor(nowMs() / 1000) : secondsAt(date)),
  };
}
