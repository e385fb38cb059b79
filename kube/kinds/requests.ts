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

/** A limit without a request is the request too. */
function requestsOf(holder: unknown): Amounts {
  const part = (name: string): Amounts => parseAmounts(dig(holder, "resources", name));
  return new Map([...part("limits"), ...part("requests")]);
}

/** What a pod asks of its node, counted as the scheduler does: sidecars add up, other init containers take turns. */
export function podRequests(podSpec: unknown): Amounts {
  const sidecars: Amounts[] = [];
  const phases: Amounts[] = [];
  for (const container of digObjects(podSpec, "initContainers")) {
    if (container.restartPolicy === "Always") sidecars.push(requestsOf(container));
    else phases.push(sumAmounts([...sidecars, requestsOf(container)]));
  }
  phases.push(sumAmounts([...sidecars, ...digObjects(podSpec, "containers").map(requestsOf)]));
  // biome-ignore lint/complexity/useMathMinMax: Math.max takes no bigint
  const peak = combine(phases, (a, b) => (a > b ? a : b));
  const podLevel = parseAmounts(dig(podSpec, "resources", "requests"));
  return sumAmounts([new Map([...peak, ...podLevel]), parseAmounts(dig(podSpec, "overhead"))]);
}
