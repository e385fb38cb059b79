import { dig, digCount } from "../../../kube/meta/json.ts";
import { keyOf, type Manifest } from "../../../kube/meta/objects.ts";
import type { InCluster } from "../../index.ts";
import type { Column } from "../get/columns.ts";
import { ageOf } from "../text.ts";
import { summarise, textAt } from "./pod-status.ts";

/** How one kind of the members' objects is listed. */
export interface View {
  readonly columns: readonly Column<InCluster>[];
  /** Rows are in the order of this text. */
  orderOf(item: InCluster): string;
}

export function column(
  title: string,
  cell: (object: Manifest, nowMs: number) => string,
  role?: Column<InCluster>["role"],
): Column<InCluster> {
  return { title, cell: ({ object }, nowMs) => cell(object, nowMs), role };
}

const PLACE_COLUMNS: readonly Column<InCluster>[] = [
  { title: "CLUSTER", cell: ({ cluster }) => cluster, role: "identity" },
  column("NAMESPACE", (object) => textAt(object, "metadata", "namespace"), "namespace"),
];

export const byPlace = ({ cluster, object }: InCluster): string => `${cluster} ${keyOf(object.metadata)}`;

function ageAt(time: string, nowMs: number): string {
  return Number.isNaN(Date.parse(time)) ? "" : ageOf(new Date(time), nowMs);
}

export const POD_VIEW: View = {
  orderOf: byPlace,
  columns: [
    ...PLACE_COLUMNS,
    column("NAME", ({ metadata }) => metadata.name, "identity"),
    column("READY", (pod) => summarise(pod).ready),
    column("STATUS", (pod) => summarise(pod).status),
    column("RESTARTS", (pod) => String(summarise(pod).restarts)),
    column("AGE", (pod, nowMs) => ageAt(textAt(pod, "metadata", "creationTimestamp"), nowMs)),
    column("IP", (pod) => textAt(pod, "status", "podIP"), "wide"),
    column("NODE", (pod) => textAt(pod, "spec", "nodeName"), "wide"),
  ],
};

/** The older and the newer API for events fill different fields. */
export function lastSeen(event: Manifest): string {
  const paths = [["series", "lastObservedTime"], ["lastTimestamp"], ["eventTime"], ["metadata", "creationTimestamp"]];
  return paths.map((path) => textAt(event, ...path)).find(Boolean) ?? "";
}

export function subjectOf(event: Manifest): string {
  const about = dig(event, "involvedObject");
  return `${textAt(about, "kind").toLowerCase()}/${textAt(about, "name")}`;
}

export const countOf = (event: Manifest): number => digCount(event, "series", "count") || digCount(event, "count") || 1;

export const EVENT_VIEW: View = {
  orderOf: (item) => `${lastSeen(item.object).slice(0, 19)} ${byPlace(item)}`,
  columns: [
    ...PLACE_COLUMNS,
    column("LAST SEEN", (event, nowMs) => ageAt(lastSeen(event), nowMs)),
    column("TYPE", (event) => textAt(event, "type")),
    column("REASON", (event) => textAt(event, "reason")),
    column("OBJECT", subjectOf),
    column("SOURCE", (event) => textAt(event, "source", "component") || textAt(event, "reportingComponent"), "wide"),
    column("COUNT", (event) => String(countOf(event)), "wide"),
    column("MESSAGE", (event) => textAt(event, "message").replace(/\s+/g, " ").trim()),
  ],
};
