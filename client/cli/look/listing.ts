import { once } from "node:events";
import { compareText } from "../../../kube/meta/objects.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { type InCluster, type ObjectRef, Subject } from "../../index.ts";
import { readResponse } from "../../look.ts";
import { type Hub, hasCode } from "../connection.ts";
import { complain, type DataFormat, printLines, serialise, Table } from "../output.ts";
import { titleOf } from "../text.ts";
import { type LookFlags, partsOf, type Request, spansNamespaces } from "./request.ts";

export interface Row {
  readonly order: string;
  readonly cells: readonly string[];
}

/** Resolves once the reader has room, which holds back the hub and the agents in turn. */
export async function write(text: string, signal: AbortSignal): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain", { signal });
}

/** Yields the members' objects as they arrive. Each cluster that fails is added to `failures`, with why. */
export async function* itemsOf({ api, kube }: Hub, request: Request, failures: Set<string>): AsyncGenerator<InCluster> {
  for await (const response of api.look(request, { signal: kube.signal })) {
    const { cluster } = response;
    const { objects, error } = readResponse(response);
    if (error) failures.add(`${cluster}: ${error}`);
    for (const object of objects) yield { cluster, object };
  }
}

/** `{"items": […]}` in pieces, so that a whole fleet's objects are never in memory. */
export async function* listText(items: AsyncIterable<object>, format: DataFormat): AsyncGenerator<string> {
  const isJson = format === "json";
  let isFirst = true;
  for await (const item of items) {
    const before = isJson ? (isFirst ? '{\n  "items": [\n' : ",\n") : isFirst ? "items:\n" : "";
    yield before + (isJson ? serialise(item, format).replace(/^/gm, "    ") : `${serialise([item], format)}\n`);
    isFirst = false;
  }
  if (isFirst) yield `${serialise({ items: [] }, format)}\n`;
  else if (isJson) yield "\n  ]\n}\n";
}

export function tableOf(titles: readonly string[] | undefined, rows: readonly Row[]): string[] {
  const sorted = rows.toSorted((a, b) => compareText(a.order, b.order)).map(({ cells }) => cells);
  return rows.length > 0 ? new Table().lines(titles ? [titles, ...sorted] : sorted) : [];
}

export interface Layout {
  /** As in `pods "web" not found`. */
  readonly plural: string;
  /** The one that was asked for by name, if any. */
  readonly name: string;
  readonly titles: readonly string[];
  rowsOf(item: InCluster): Row[];
}

/** Tells a misspelt workload from one that has nothing to show. False where the user may not ask. */
async function isUndelivered(hub: Hub, ref: ObjectRef, { clusters, timeoutSeconds }: Request): Promise<boolean> {
  // The hub knows by itself where a Bundle or a Foo is.
  if (partsOf(ref)[0] !== "object") return false;
  const failures = new Set<string>();
  try {
    for await (const _ of itemsOf(hub, { subject: Subject.SUBJECT_OBJECT, ref, clusters, timeoutSeconds }, failures)) {
      return false;
    }
  } catch (error) {
    if (hasCode(error, "PERMISSION_DENIED")) return false;
    throw error;
  }
  return failures.size === 0;
}

/** Prints what the clusters have, and then names those that did not say. Of a table, it keeps only the cells. */
export async function printListing(hub: Hub, request: Request, layout: Layout, flags: LookFlags): Promise<void> {
  const { output, headers = true } = flags;
  const failures = new Set<string>();
  let count = 0;
  async function* counted(): AsyncGenerator<InCluster> {
    for await (const item of itemsOf(hub, request, failures)) {
      count++;
      yield item;
    }
  }
  if (output === "json" || output === "yaml") {
    for await (const text of listText(counted(), output)) await write(text, hub.kube.signal);
  } else {
    const rows: Row[] = [];
    for await (const item of counted()) rows.push(...layout.rowsOf(item));
    printLines(tableOf(headers && output !== "name" ? layout.titles : undefined, rows));
  }
  for (const failure of [...failures].sort()) complain(failure);
  if (count > 0 || failures.size > 0) return;
  if (request.ref && (await isUndelivered(hub, request.ref, request))) {
    throw new Error(`${titleOf(request.ref)} is not among what the hub delivered to ${flags.cluster ?? "any cluster"}`);
  }
  const namespace = request.namespace || request.ref?.namespace;
  const where = namespace && !spansNamespaces(request) ? ` in ${namespace} namespace` : "";
  if (layout.name) throw new Error(`${layout.plural} "${layout.name}" not found${where}`);
  if (output !== "json" && output !== "yaml") console.error(printable(`No resources found${where && `${where}.`}`));
}
