import type { Amounts } from "../../../kube/kinds/requests.ts";
import { CLOSURES, type Closure, closureOf } from "./filters.ts";
import type { NodeRecord, Shape } from "./records.ts";

export interface Occupancy {
  readonly nodes: readonly NodeRecord[];
  /** What the pods on each node ask for, by the node's name. */
  readonly used: ReadonlyMap<string, Amounts>;
  /** How many pods of each shape wait for a node. */
  readonly waiting: ReadonlyMap<Shape, number>;
}

export interface Pods {
  readonly name: string;
  readonly count: number;
  readonly shape: Shape;
}

export interface Fit {
  readonly fits: number;
  /** For people: why no more do. */
  readonly ranOut: string;
}

export const MAX_FITS = 2 ** 31 - 1;
/** Each shape that is ahead costs a pass over the nodes. Beyond this, those with the fewest pods are left out. */
const MAX_NODE_VISITS = 100_000;

const ALL_CLOSED: Record<Closure, string> = {
  Mismatch: "no node matches its node selector and affinity",
  Unavailable: "its nodes are cordoned or not Ready",
  Tainted: "its nodes have taints that it does not tolerate",
};

/** What is free: for each resource, the thousandths on each node. Nodes are known by their place in the list. */
type Free = Map<string, Float64Array>;

/** One set of pods, and the nodes that are open to it. */
interface Claimant extends Pods {
  readonly needs: readonly (readonly [resource: string, millis: number])[];
  readonly open: readonly number[];
}

function claimantOf(nodes: readonly NodeRecord[], pods: Pods): Claimant {
  const { requests, terms } = pods.shape;
  const needs = [...requests].flatMap(([name, millis]) => (millis > 0n ? [[name, Number(millis)] as const] : []));
  const open: number[] = [];
  for (const [at, node] of nodes.entries()) if (!closureOf(node, terms)) open.push(at);
  return { ...pods, needs, open };
}

function freeOf({ nodes, used }: Occupancy): Free {
  const free: Free = new Map();
  for (const [at, { metadata, allocatable }] of nodes.entries()) {
    for (const [resource, millis] of allocatable) {
      const column = free.get(resource) ?? new Float64Array(nodes.length);
      column[at] = Number(millis - (used.get(metadata.name)?.get(resource) ?? 0n));
      free.set(resource, column);
    }
  }
  return free;
}

function roomOn(free: Free, node: number, { needs }: Pick<Claimant, "needs">): number {
  let room = MAX_FITS;
  for (const [resource, each] of needs) room = Math.min(room, Math.floor((free.get(resource)?.[node] ?? 0) / each));
  return Math.max(0, room);
}

function roomFor(free: Free, claimant: Claimant): number {
  return claimant.open.reduce((total, node) => total + roomOn(free, node, claimant), 0);
}

function take(free: Free, node: number, { needs }: Claimant, count: number): void {
  for (const [resource, each] of needs) {
    const column = free.get(resource);
    if (column) column[node] = (column[node] ?? 0) - each * count;
  }
}

/** The largest number up to `most` that passes. 0 is taken to pass. */
function largest(most: number, passes: (count: number) => boolean): number {
  let [low, high] = [0, most];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (passes(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Gives pods the emptiest nodes, as kube-scheduler does by default. Those that fit nowhere take nothing. */
function spreadOut(free: Free, claimant: Claimant): void {
  const rooms = claimant.open.map((node) => roomOn(free, node, claimant));
  const above = (level: number): number => rooms.reduce((total, room) => total + Math.max(0, room - level), 0);
  const most = rooms.reduce((a, b) => Math.max(a, b), 0);
  // Every node is filled down to one level of room, and the rest of the pods go one to a node.
  const level = largest(most, (each) => above(each - 1) > claimant.count);
  let rest = level > 0 ? claimant.count - above(level) : 0;
  for (const [at, node] of claimant.open.entries()) {
    const over = (rooms[at] ?? 0) - level;
    if (over >= 0) take(free, node, claimant, over + Number(rest-- > 0));
  }
}

/** Tries to find nodes for this many units, and returns the first component that is left without. */
function leftOver(before: Free, unit: readonly Claimant[], units: number): Claimant | undefined {
  const free: Free = new Map(Array.from(before, ([resource, column]) => [resource, column.slice()]));
  return unit.find((claimant) => {
    let left = claimant.count * units;
    for (const node of claimant.open) {
      const count = Math.min(left, roomOn(free, node, claimant));
      take(free, node, claimant, count);
      left -= count;
    }
    return left > 0;
  });
}

/** Names the resource that is the scarcest on most of the open nodes, or else how far the best node got. */
function whyNoMore(nodes: readonly NodeRecord[], free: Free, claimant: Claimant): string {
  if (nodes.length === 0) return "the cluster has no nodes";
  if (claimant.open.length === 0) {
    const closures = new Set(nodes.map((node) => closureOf(node, claimant.shape.terms)));
    return ALL_CLOSED[CLOSURES.findLast((each) => closures.has(each)) ?? "Mismatch"];
  }
  const rooms = claimant.open.map((node) => roomOn(free, node, claimant));
  const votes = claimant.needs.map((need) => ({
    resource: need[0],
    count: claimant.open.filter((node, at) => roomOn(free, node, { needs: [need] }) === rooms[at]).length,
  }));
  const scarcest = votes.reduce((a, b) => (b.count > a.count ? b : a)).resource;
  const where = claimant.open.length < nodes.length ? " on the nodes that it may use" : "";
  return `${scarcest === "pods" ? "pod slots" : scarcest} ran out${where}`;
}

/**
 * How many more units the nodes can take, once the waiting pods and those `ahead` have their room. For one sort of pod
 * the count is exact. For several it is one for which a packing was found, so it may be low, and is never high.
 */
export function fitOnNodes(occupancy: Occupancy, unit: readonly Pods[], ahead: readonly Pods[] = []): Fit {
  const { nodes, waiting } = occupancy;
  const free = freeOf(occupancy);
  const earlier = [...Array.from(waiting, ([shape, count]) => ({ name: "", shape, count })), ...ahead];
  const maxShapes = Math.ceil(MAX_NODE_VISITS / Math.max(nodes.length, 100));
  for (const pods of earlier.sort((a, b) => b.count - a.count).slice(0, maxShapes))
    spreadOut(free, claimantOf(nodes, pods));

  // The component with the fewest places to go chooses first.
  const sized = unit
    .map((pods) => claimantOf(nodes, pods))
    .map((claimant) => ({ ...claimant, room: roomFor(free, claimant) }))
    .sort((a, b) => a.room - b.room);
  const most = Math.min(MAX_FITS, ...sized.map(({ room, count }) => Math.floor(room / count)));
  const fits = sized.length > 1 ? largest(most, (units) => !leftOver(free, sized, units)) : most;
  const short = leftOver(free, sized, fits + 1);
  if (!short) return { fits, ranOut: "nothing ran out" };
  const why = whyNoMore(nodes, free, short);
  return { fits, ranOut: short.name ? `for ${short.name}, ${why}` : why };
}
