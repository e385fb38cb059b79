import { compareText } from "../../../kube/meta/objects.ts";
import { type InCluster, Subject } from "../../index.ts";
import type { Hub } from "../connection.ts";
import { type Column, rowOf, shownColumns } from "../get/columns.ts";
import { isDataFormat, serialise, Table } from "../output.ts";
import { followChanges } from "./changes.ts";
import { column, EVENT_VIEW, POD_VIEW, type View } from "./columns.ts";
import { printListing, write } from "./listing.ts";
import { type LookFlags, type Request, requestOf, spansNamespaces } from "./request.ts";

export type MemberKind = "pods" | "events";

const KINDS = {
  pods: { subject: Subject.SUBJECT_PODS, view: POD_VIEW },
  events: { subject: Subject.SUBJECT_EVENTS, view: EVENT_VIEW },
};

function columnsOf(kind: MemberKind, request: Request, { output }: LookFlags): Column<InCluster>[] {
  if (output === "name") return [column("NAME", ({ metadata }) => `${kind.slice(0, -1)}/${metadata.name}`, "identity")];
  return shownColumns(KINDS[kind].view.columns, output === "wide", spansNamespaces(request));
}

export async function printChanges(hub: Hub, kind: MemberKind, request: Request, flags: LookFlags): Promise<void> {
  const { output, headers = true } = flags;
  const { subject, view }: { subject: Subject; view: View } = KINDS[kind];
  const columns = columnsOf(kind, request, flags);
  const table = new Table();
  const header = headers && output !== "name" ? [columns.map(({ title }) => title)] : [];
  for await (const changes of followChanges(hub, { ...request, subject })) {
    let lines: string[];
    if (isDataFormat(output)) {
      lines = changes.map((change) => `${output === "yaml" ? "---\n" : ""}${serialise(change, output)}`);
    } else {
      // That an event has expired is no news.
      const shown = changes.filter(({ type }) => kind === "pods" || type !== "DELETED");
      if (kind === "events") shown.sort((a, b) => compareText(view.orderOf(a), view.orderOf(b)));
      const rows = shown.map((each) => rowOf(columns, each, Date.now(), each.type === "DELETED" && output !== "name"));
      lines = rows.length > 0 ? table.lines([...header.splice(0), ...rows]) : [];
    }
    await write(lines.map((line) => `${line}\n`).join(""), hub.kube.signal);
  }
}

/** `towline get pods` and `towline get events`. */
export async function getFromMembers(hub: Hub, kind: MemberKind, name: string, flags: LookFlags): Promise<void> {
  const { subject, view } = KINDS[kind];
  const request = { ...(await requestOf(hub, name, flags)), subject };
  if (flags.watch) return printChanges(hub, kind, request, flags);
  const columns = columnsOf(kind, request, flags);
  const titles = columns.map(({ title }) => title);
  const rowsOf = (item: InCluster) => [{ order: view.orderOf(item), cells: rowOf(columns, item, Date.now()) }];
  await printListing(hub, request, { plural: kind, name, titles, rowsOf }, flags);
}
