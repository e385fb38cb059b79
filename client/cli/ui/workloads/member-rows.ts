// A workload's pods and events, as the page lists them. Only these fields leave the server, never a whole object.

import { digObjects } from "../../../../kube/meta/json.ts";
import { compareText } from "../../../../kube/meta/objects.ts";
import { printable } from "../../../../kube/program/terminal.ts";
import type { InCluster, LookResponse } from "../../../index.ts";
import { Changes } from "../../look/changes.ts";
import { countOf, lastSeen, subjectOf } from "../../look/columns.ts";
import { type PodSummary, summarise, textAt } from "../../look/pod-status.ts";
import type { Digest } from "./digests.ts";

interface MemberRow {
  readonly key: string;
  readonly cluster: string;
}

export interface PodRow extends MemberRow, PodSummary {
  readonly namespace: string;
  readonly name: string;
  readonly isReady: boolean;
  readonly node: string;
  readonly created: string;
  readonly containers: readonly string[];
}

export interface EventRow extends MemberRow {
  readonly type: string;
  readonly reason: string;
  /** As in `pod/web-0`. */
  readonly object: string;
  readonly message: string;
  readonly count: number;
  readonly lastSeen: string;
}

export interface MemberList<Row> {
  readonly rows: readonly Row[];
  /** It may be more than there are rows. */
  readonly total: number;
  /** The clusters that have yet to answer. */
  readonly awaited: readonly string[];
  /** The rows of these clusters may be old or missing. */
  readonly failures: readonly { readonly cluster: string; readonly error: string }[];
}

export interface RowKind<Row> {
  rowOf(item: InCluster): Row;
  /** The first are kept where there are too many. */
  compare(a: Row, b: Row): number;
}

export const MAX_ROWS = 1_000;
const MAX_MESSAGE_LENGTH = 2_000;

const placeOf = ({ cluster, object }: InCluster): MemberRow => ({ cluster, key: `${cluster} ${object.metadata.uid}` });

export const POD_ROWS: RowKind<PodRow> = {
  compare: (a, b) => Number(a.isReady) - Number(b.isReady) || compareText(a.name, b.name) || compareText(a.key, b.key),
  rowOf: (item) => ({
    ...placeOf(item),
    ...summarise(item.object),
    namespace: textAt(item.object, "metadata", "namespace"),
    name: item.object.metadata.name,
    isReady: digObjects(item.object, "status", "conditions").some(
      (each) => each.type === "Ready" && each.status === "True",
    ),
    node: textAt(item.object, "spec", "nodeName"),
    created: textAt(item.object, "metadata", "creationTimestamp"),
    containers: ["containers", "initContainers", "ephemeralContainers"]
      .flatMap((field) => digObjects(item.object, "spec", field))
      .map((container) => textAt(container, "name")),
  }),
};

export const EVENT_ROWS: RowKind<EventRow> = {
  compare: (a, b) => Date.parse(b.lastSeen) - Date.parse(a.lastSeen) || compareText(a.key, b.key),
  rowOf: (item) => ({
    ...placeOf(item),
    type: textAt(item.object, "type"),
    reason: textAt(item.object, "reason"),
    object: subjectOf(item.object),
    message: printable(textAt(item.object, "message").slice(0, MAX_MESSAGE_LENGTH).replace(/\s+/g, " ").trim()),
    count: countOf(item.object),
    lastSeen: lastSeen(item.object),
  }),
};

/** Turns a watch's responses into the whole list as it is now. */
export class MemberRows<Row> implements Digest<LookResponse, MemberList<Row>> {
  readonly #kind: RowKind<Row>;
  readonly #changes = new Changes();
  readonly #rows = new Map<string, Row>();
  /** Each watched cluster's error: empty once it has answered in full, and undefined until it has said anything. */
  #errors = new Map<string, string | undefined>();

  constructor(kind: RowKind<Row>) {
    this.#kind = kind;
  }

  add(response: LookResponse): void {
    const { cluster, watched, first, synced } = response;
    const { changes, error } = this.#changes.read(response);
    for (const change of changes) {
      if (change.type === "DELETED") this.#rows.delete(placeOf(change).key);
      else this.#rows.set(placeOf(change).key, this.#kind.rowOf(change));
    }
    if (!cluster) this.#errors = new Map(watched.map((name) => [name, this.#errors.get(name)]));
    if (first) this.#errors.set(cluster, undefined);
    if (error || synced) this.#errors.set(cluster, error || (this.#errors.get(cluster) ?? ""));
  }

  take(): MemberList<Row> {
    const errors = [...this.#errors];
    return {
      rows: [...this.#rows.values()].sort(this.#kind.compare).slice(0, MAX_ROWS),
      total: this.#rows.size,
      awaited: errors.flatMap(([cluster, error]) => (error === undefined ? cluster : [])),
      failures: errors.flatMap(([cluster, error]) => (error ? { cluster, error } : [])),
    };
  }
}
