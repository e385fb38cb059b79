import { once } from "node:events";
import type { Command } from "commander";
import { printable } from "../../../kube/program/terminal.ts";
import type { Retained } from "../../index.ts";
import { type Hub, openHub } from "../connection.ts";
import { getFromMembers } from "../look/get.ts";
import { joinClusters, type LookFlags, withMemberOptions } from "../look/request.ts";
import { asData, isDataFormat, outputOption, printLines, serialise, Table } from "../output.ts";
import { resolveRef, typedName } from "../refs.ts";
import { RETAINED_COLUMNS, rowOf, shownColumns } from "./columns.ts";
import { type Change, fetchAll, follow, LISTED, type Listing, listingOf } from "./listings.ts";

export type GetFlags = LookFlags;

const SHORT_NAMES = new Map([
  ["svc", "services"],
  ["po", "pods"],
  ["ev", "events"],
  ["frq", "quotas"],
  ["federatedresourcequota", "quotas"],
  ["federatedresourcequotas", "quotas"],
]);

type Layout<T> = Pick<Listing<T>, "message" | "columns" | "single" | "nameOf">;
/** What was asked for. An empty namespace or name matches any. */
type Asked = Readonly<Record<"kind" | "namespace" | "name", string>>;

/** Reads `KIND [NAME]` or `KIND/NAME`, and refuses a filter that would be ignored. */
export function parseTarget(
  first: string,
  second: string | undefined,
  flags: GetFlags,
): { kind: (typeof LISTED)[number]; name: string } {
  const [word = "", ...rest] = second === undefined ? first.split("/") : [first, second];
  const name = rest.join("/");
  const lower = SHORT_NAMES.get(word.toLowerCase()) ?? word.toLowerCase();
  const kind = LISTED.find((each) => each === lower || each === `${lower}s`);
  if (!kind) throw new Error(`cannot get "${word}": expected ${LISTED.join(", ")}`);
  if (rest.length > 0 && !name) throw new Error("the name may not be empty");
  if (name && flags.selector) throw new Error("give a name or a selector, not both");
  if (kind === "services" && flags.selector) throw new Error("services have no labels to select by");
  if (kind === "clusters" && flags.cluster)
    throw new Error('--cluster does not filter clusters: use "get clusters NAME"');
  if ((kind === "tenants" || kind === "quotas") && flags.cluster) throw new Error(`--cluster does not filter ${kind}`);
  if (kind === "pods" || kind === "events") return { kind, name };
  if (flags.for !== undefined || flags.fieldSelector || flags.timeout)
    throw new Error("--for, --field-selector and --timeout are for pods and events");
  if (flags.cluster?.includes(",")) throw new Error(`--cluster takes one name for ${kind}`);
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

const RETAINED: Layout<Retained> = {
  message: "Retained",
  columns: RETAINED_COLUMNS,
  single: false,
  nameOf: ({ ref }) => (ref ? typedName(ref) : ""),
};

async function printList<T extends object>(
  layout: Layout<T>,
  items: T[],
  asked: Asked,
  flags: GetFlags,
): Promise<void> {
  const where = asked.namespace && ` in ${asked.namespace} namespace`;
  if (asked.name && items.length === 0) throw new Error(`${asked.kind} "${asked.name}" not found${where}`);
  if (isDataFormat(flags.output)) {
    const data = await asData(layout.message, items);
    return console.log(serialise((layout.single && data[0]) || { items: data }, flags.output));
  }
  if (items.length === 0) return console.error(printable(`No resources found${where && `${where}.`}`));
  const changes = items.map((object): Change<T> => ({ type: "ADDED", object }));
  printLines(printerFor(layout, flags)(changes, Date.now()));
}

async function getRetained({ api, kube }: Hub, asked: Asked, flags: GetFlags): Promise<void> {
  if (flags.watch || flags.selector) throw new Error("retained objects cannot be watched, or selected by label");
  const { namespace, name } = asked;
  const call = api.listRetained({ namespace, cluster: flags.cluster }, { signal: kube.signal });
  const responses = await Array.fromAsync(call);
  const items = responses.flatMap(({ retained }) => retained).filter(({ ref }) => !name || ref?.name === name);
  await printList(RETAINED, items, asked, flags);
  const gaps = responses.filter(({ error }) => error).map(({ cluster, error }) => `${cluster}: ${error}`);
  if (gaps.length > 0) throw new Error(`the list is incomplete: ${gaps.join("; ")}`);
}

async function get(first: string, second: string | undefined, flags: GetFlags, signal: AbortSignal): Promise<void> {
  const { kind, name } = parseTarget(first, second, flags);
  const hub = await openHub(flags, signal);
  if (kind === "pods" || kind === "events") return getFromMembers(hub, kind, name, flags);
  const namespace = flags.allNamespaces || ["clusters", "works", "tenants"].includes(kind) ? "" : hub.namespace;
  if (kind === "retained") return getRetained(hub, { kind, namespace, name }, flags);
  const ref = kind === "workloads" && name.includes("/") ? await resolveRef(hub.kube, namespace, [name]) : undefined;
  if (ref && flags.allNamespaces) throw new Error("TYPE/NAME is one workload, so it cannot go with --all-namespaces");
  const query = { namespace, name, ref, cluster: flags.cluster ?? "", labelSelector: flags.selector ?? "" };
  const listing = listingOf(kind, hub, query);
  if (!flags.watch) return printList(listing, await fetchAll(listing), { kind, namespace, name }, flags);

  const linesOf = printerFor(listing, flags);
  for await (const changes of follow(hub, listing, signal)) {
    const objects = changes.map(({ object }) => object);
    const data = isDataFormat(flags.output) ? await asData(listing.message, objects) : objects;
    const shown = changes.map(({ type }, at) => ({ type, object: data[at] ?? {} }));
    printLines(linesOf(shown, Date.now()));
    // Behind a slow reader, the hub coalesces changes that would otherwise pile up here.
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain", { signal });
  }
}

export function addGetCommand(program: Command, signal: AbortSignal): void {
  const command = program
    .command("get")
    .description(
      "list clusters, workloads, works, services, tenants, quotas, retained objects, or the members' pods and events",
    )
    .argument("<kind>", LISTED.join(", "))
    .argument("[name]", "only this one; for a workload, NAME or TYPE/NAME")
    .option("-A, --all-namespaces", "look in every namespace")
    .option("-l, --selector <selector>", "filter by labels, as in kubectl")
    .option("--cluster <name>", "only what is in this cluster; pods and events take several", joinClusters);
  withMemberOptions(command)
    .addOption(outputOption("wide", "name"))
    .option("--no-headers", "leave out the table's header")
    .option("-w, --watch", "go on, and print each change")
    .action((kind: string, name: string | undefined, flags: GetFlags) => get(kind, name, flags, signal));
}
