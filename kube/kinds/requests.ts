import { dig, digObjects, isObject } from "../meta/json.ts";
import { formatMillis, parseMillis } from "../meta/quantity.ts";

/** Thousandths of each resource, by its name. */
export type Amounts = ReadonlyMap<string, bigint>;

export function parseAmounts(quantities: unknown): Amounts {
  const entries = isObject(quantities) ? Object.entries(quantities) : [];
  return new Map(entries.map(([name, quantity]) => [name, parseMillis(quantity)]));
}

export function formatAmounts(amounts: Amounts): Record<string, string> {
  return Object.fromEntries([...amounts].map(([name, millis]) => [name, formatMillis(millis)]));
}

function combine(all: Iterable<Amounts>, merge: (a: bigint, b: bigint) => bigint): Amounts {
  const result = new Map<string, bigint>();
  for (const amounts of all) {
    for (const [name, millis] of amounts) result.set(name, merge(result.get(name) ?? 0n, millis));
  }
  return result;
}

export function sumAmounts(all: Iterable<Amounts>): Amounts {
  return combine(all, (a, b) => a + b);
}

export function maxAmounts(all: Iterable<Amounts>): Amounts {
  // biome-ignore lint/complexity/useMathMinMax: Math.max takes no bigint
  return combine(all, (a, b) => (a > b ? a : b));
}

/** A limit without a request is the request too. */
function requestsOf(holder: unknown): Amounts {
  const part = (name: string): Amounts => parseAmounts(dig(holder, "resources", name));
  return new Map([...part("limits"), ...part("requests")]);
}

/** Sidecars add up, and other init containers take turns. */
function peakOf(podSpec: unknown, amountsOf: (container: unknown) => Amounts): Amounts {
  const sidecars: Amounts[] = [];
  const phases: Amounts[] = [];
  for (const container of digObjects(podSpec, "initContainers")) {
    if (container.restartPolicy === "Always") sidecars.push(amountsOf(container));
    else phases.push(sumAmounts([...sidecars, amountsOf(container)]));
  }
  phases.push(sumAmounts([...sidecars, ...digObjects(podSpec, "containers").map(amountsOf)]));
  return maxAmounts(phases);
}

function limitsOf(holder: unknown): Amounts {
  return parseAmounts(dig(holder, "resources", "limits"));
}

/** What a pod asks of its node, counted as the scheduler does. A pod's own limit stands in where nothing is requested. */
export function podRequests(podSpec: unknown): Amounts {
  const podLevel = parseAmounts(dig(podSpec, "resources", "requests"));
  const requests = new Map([...limitsOf(podSpec), ...peakOf(podSpec, requestsOf), ...podLevel]);
  return sumAmounts([requests, parseAmounts(dig(podSpec, "overhead"))]);
}

/** The most that a pod may use. Its overhead is added to the limits that it has. */
export function podLimits(podSpec: unknown): Amounts {
  const limits = new Map([...peakOf(podSpec, limitsOf), ...limitsOf(podSpec)]);
  const overhead = [...parseAmounts(dig(podSpec, "overhead"))].filter(([name]) => limits.has(name));
  return sumAmounts([limits, new Map(overhead)]);
}
