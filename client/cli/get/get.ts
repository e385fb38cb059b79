import { once } from "node:events";
import type { Command } from "commander";
import { printable } from "../../../kube/program/terminal.ts";
import type { Retained } from "../../index.ts";
import { type Hub, type HubFlags, openHub } from "../connection.ts";
import {
  asData,
  DATA_FORMATS,
  type DataFormat,
  isDataFormat,
  outputOption,
  printLines,
  serialise,
  Table,
} from "../output.ts";
import { resolveRef, typedName } from "../refs.ts";
import { rowOf, shownColumns } from "./columns.ts";
import { type Change, fetchAll, follow, KINDS, type Kind, type Listing, listingOf } from "./listings.ts";

export interface GetFlags extends HubFlags {
  readonly allNamespaces?: boolean;
  readonly selector?: string;
  readonly cluster?: string;
  readonly output?: DataFormat | "wide" | "name";
  readonly watch?: boolean;
  readonly headers?: boolean;
}

export const LISTED = [...KINDS, "retained"] as const;

/** Reads `KIND [NAME]` or `KIND/NAME`, and refuses a filter that would be ignored. */
export function parseTarget(
  first: string,
  second: string | undefined,
  flags: GetFlags,
): { kind: Kind | "retained"; name: string } {
  const [word = "", ...rest] = second === undefined ? first.split("/") : [first, second];
  const name = rest.join("/");
  const lower = word.toLowerCase();
  const kind = lower === "svc" ? "services" : LISTED.find((each) => each === lower || each === `${lower}s`);
  if (!kind) throw new Error(`cannot get "${word}": expected ${LISTED.join(", ")}`);
  if (rest.length > 0 && !name) throw new Error("the name may not be empty");
  if (name && flags.selector) throw new Error("give a name or a selector, not both");
  if (kind === "services" && flags.selector) throw new Error("services have no labels to select by");
  if (kind === "clusters" && flags.cluster)
    throw new Error('--cluster does not filter clusters: use "get clusters NAME"');
  return { kind, name };
}

/** Turns changes into lines. A table has one header, however many calls follow. */
export function printerFor<T>(
  listing: Pick<Listing<T>, "columns" | "nameOf">,
  { output, allNamespaces = false, headers = true }: GetFlags,
): (changes: readonly Change<T>[], nowMs: number) => string[] {
  if (output === "json") return (changes) => changes.map((change) => serialise(change, output));
  if (output === "yaml") return (changes) => changes.flatMap((change) => ["---", serialise(change, output)]);
  if (output === "name") return (changes) => changes.map(({ object }) => printable(listing.nameOf(object)));
  const columns = shownColumns(listing.columns, output === "wide", allNamespaces);
  const table = new Table();
  const header = headers ? [columns.map(({ title }) => title)] : [];
  return (changes, nowMs) => {
    const rows = changes.map(({ type, object }) => rowOf(columns, object, nowMs, type === "DELETED"));
    return rows.length > 0 ? table.lines([...header.splice(0), ...rows]) : [];
  };
}

export function retainedRows(items: readonly Retained[], { allNamespaces, headers = true }: GetFlags): string[][] {
  const rows = items.map(({ cluster, ref, reason }) => [
    ref?.namespace ?? "",
    ref ? typedName(ref) : "",
    cluster,
    reason,
  ]);
  const table = headers ? [["NAMESPACE", "OBJECT", "CLUSTER", "REASON"], ...rows] : rows;
  return allNamespaces ? table : table.map((row) => row.slice(1));
}

async function getRetained(hub: Hub, name: string, flags: GetFlags): Promise<void> {
  if (flags.watch || flags.selector) throw new Error("retained objects cannot be watched, or selected by label");
  const namespace = flags.allNamespaces ? "" : hub.namespace;
  const call = hub.api.listRetained({ namespace, cluster: flags.cluster }, { signal: hub.kube.signal });
  const responses = await Array.fromAsync(call);
  const items = responses.flatMap(({ retained }) => retained).filter(({ ref }) => !name || ref?.name === name);
  const where = namespace && ` in ${namespace} namespace`;
  if (name && items.length === 0) throw new Error(`retained "${name}" not found${where}`);

  if (isDataFormat(flags.output)) console.log(serialise({ items: await asData("Retained", items) }, flags.output));
  else if (items.length === 0) console.error(printable(`No resources found${where && `${where}.`}`));
  else if (flags.output === "name") printLines(items.map(({ ref }) => printable(ref ? typedName(ref) : "")));
  else printLines(new Table().lines(retainedRows(items, flags)));
  const gaps = responses.filter(({ error }) => error).map(({ cluster, error }) => `${cluster}: ${error}`);
  if (gaps.length > 0) throw new Error(`the list is incomplete: ${gaps.join("; ")}`);
}

async function get(first: string, second: string | undefined, flags: GetFlags, signal: AbortSignal): Promise<void> {
  const { kind, name } = parseTarget(first, second, flags);
  const hub = await openHub(flags, signal);
  if (kind === "retained") return getRetained(hub, name, flags);
  const namespace = flags.allNamespaces || kind === "clusters" || kind === "works" ? "" : hub.namespace;
  const ref = kind === "workloads" && name.includes("/") ? await resolveRef(hub.kube, namespace, [name]) : undefined;
  if (ref && flags.allNamespaces) throw new Error("TYPE/NAME is one workload, so it cannot go with --all-namespaces");
  const query = { namespace, name, ref, cluster: flags.cluster ?? "", labelSelector: flags.selector ?? "" };
  const listing = listingOf(kind, hub, query, signal);
  const linesOf = printerFor(listing, flags);
  const shown = async (objects: object[]): Promise<object[]> =>
    isDataFormat(flags.output) ? asData(listing.message, objects) : objects;
  if (flags.watch) {
    for await (const changes of follow(hub, listing, signal)) {
      const objects = await shown(changes.map(({ object }) => object));
      printLines(
        linesOf(
          changes.map(({ type }, at) => ({ type, object: objects[at] ?? {} })),
          Date.now(),
        ),
      );
      // Behind a slow reader, the hub coalesces changes that would otherwise pile up here.
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain", { signal });
    }
    return;
  }

  const items = await shown(await fetchAll(listing));
  const where = namespace && ` in ${namespace} namespace`;
  if (name && items.length === 0) throw new Error(`${kind} "${name}" not found${where}`);
  if (isDataFormat(flags.output)) console.log(serialise((listing.single && items[0]) || { items }, flags.output));
  else if (items.length === 0) console.error(printable(`No resources found${where && `${where}.`}`));
  else {
    const changes = items.map((object): Change<object> => ({ type: "ADDED", object }));
    printLines(linesOf(changes, Date.now()));
  }
}

export function addGetCommand(program: Command, signal: AbortSignal): void {
  program
    .command("get")
    .description("list clusters, workloads, works, services or retained objects")
    .argument("<kind>", LISTED.join(", "))
    .argument("[name]", "only this one; for a workload, NAME or TYPE/NAME")
    .option("-A, --all-namespaces", "workloads, services or retained objects in every namespace")
    .option("-l, --selector <selector>", "filter by labels, as in kubectl")
    .option("--cluster <name>", "only what is in this cluster")
    .addOption(outputOption(...DATA_FORMATS, "wide", "name"))
    .option("--no-headers", "leave out the table's header")
    .option("-w, --watch", "go on, and print each change")
    .action((kind: string, name: string | undefined, _options: unknown, command: Command) =>
      get(kind, name, command.optsWithGlobals(), signal),
    );
}
