import { admitted } from "../../agent/calls/fit.ts";
import { fitOnNodes } from "../../agent/observe/nodes/estimate.ts";
import { Tally } from "../../agent/observe/nodes/inventory.ts";
import { toNodeRecord, toPodRecord } from "../../agent/observe/nodes/records.ts";
import type { Json } from "./server.ts";

/** A Ready node, with 110 pod slots unless `allocatable` says otherwise. */
export function node(name: string, allocatable: Json, { labels, ...spec }: Json = {}): Json {
  const status = { allocatable: { pods: 110, ...allocatable }, conditions: [{ type: "Ready", status: "True" }] };
  return { metadata: { name, labels }, spec, status };
}

export function podSpec(requests: Json, rest: Json = {}): Json {
  return { containers: [{ name: "main", image: "main:1", resources: { requests } }], ...rest };
}

/** What an agent answers whose cluster has these nodes, pods of these specs, and no quota. */
export function answerFit(nodes: Json[], podSpecs: Json[], { unit, justPlaced = [] }: Json, classes: Json[] = []) {
  const tally = new Tally();
  for (const spec of podSpecs) tally.count(toPodRecord({ metadata: { name: "pod" }, spec } as Json), 1);
  const admit = (sets: Json[]) => sets.map((set) => admitted(set, classes));
  const occupancy = { nodes: nodes.map(toNodeRecord), used: tally.used, waiting: tally.waiting };
  return fitOnNodes(occupancy, admit(unit), admit(justPlaced));
}
