import { Annotation } from "../../kube/api/keys.ts";
import type { ManifestStatus, ReportedStatus, Tally } from "../../kube/api/work.ts";
import { type ConditionDraft, condition } from "../../kube/meta/conditions.ts";
import { truncate } from "../../kube/meta/errors.ts";
import { hashJson } from "../../kube/meta/json.ts";
import { splitApiVersion } from "../../kube/meta/objects.ts";
import type { Observation } from "../observe/live.ts";
import { versionOf } from "../store/admit.ts";
import type { HeldBack, Order } from "../store/record.ts";
import type { LabelledFailure } from "./failure.ts";
import type { Wanted } from "./wanted.ts";

/** All of a Work's statuses together. The Work has to fit in the hub's etcd with its spec. */
export const MAX_STATUS_BYTES = 256 * 1024;
/** etcd's default limit on a whole Work, and what its metadata and conditions may take of that. */
const MAX_WORK_BYTES = 1536 * 1024;
const ENVELOPE_BYTES = 16 * 1024;
const MAX_FAILURE_LENGTH = 1_000;
/** Of a Bundle's failures, and of its skipped hooks. */
const MAX_NAMED = 4;

const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value ?? null));

export function manifestStatus(ordinal: number, { resource, ref }: Wanted, live: Observation): ManifestStatus {
  const { group, version } = splitApiVersion(resource.apiVersion);
  const { kind, name, namespace } = ref;
  const identifier = { ordinal, group: group || undefined, version, kind, resource: resource.plural, namespace, name };
  return {
    identifier,
    health: live.health,
    status: live.status,
    observed: live.observed,
    ...(live.problem && { problem: live.problem }),
  };
}

/** Keeps a status's smallest fields, which are its counters, within the room that it has. */
export function cutDown(entry: ManifestStatus, roomBytes: number): ManifestStatus {
  if (!entry.status || sizeOf(entry.status) <= roomBytes) return entry;
  let left = roomBytes;
  const kept = Object.entries(entry.status)
    .map((field) => ({ field, bytes: sizeOf(field) }))
    .sort((a, b) => a.bytes - b.bytes)
    .filter(({ bytes }) => {
      left -= bytes;
      return left >= 0;
    });
  return { ...entry, status: Object.fromEntries(kept.map(({ field }) => field)), truncated: true };
}

export interface Findings {
  readonly generation: number;
  readonly specBytes: number;
  readonly suspended: boolean;
  readonly statuses: readonly ManifestStatus[];
  readonly failures: readonly LabelledFailure[];
  /** Only for a Bundle. */
  readonly tally?: Tally;
  readonly skippedHooks?: readonly string[];
  /** The hook that runs, or has failed. It is listed only while it has causes. */
  readonly hook?: ManifestStatus | undefined;
}

/** What a pass has found, with the objects that have left the Work and not yet the member. */
export interface PassResult extends Omit<Findings, "generation" | "specBytes"> {
  readonly unpruned: readonly LabelledFailure[];
}

function firstFew(texts: readonly string[]): string {
  const more = texts.length > MAX_NAMED ? [`and ${texts.length - MAX_NAMED} more`] : [];
  return [...texts.slice(0, MAX_NAMED), ...more].join("; ");
}

/** It is Unknown while the Work only waits, which is no failure yet. */
function appliedCondition({ failures: all, tally }: Findings): ConditionDraft {
  const failures = all.toSorted((a, b) => Number(a.isWaiting ?? false) - Number(b.isWaiting ?? false));
  const [first] = failures;
  if (!first) return condition("Applied", true, "AppliedSuccessful", "Every manifest is applied.");
  const causes = failures.map(({ about, message }) => truncate(`${about}: ${message}`, MAX_FAILURE_LENGTH));
  const draft = condition("Applied", false, first.reason, tally ? firstFew(causes) : causes.join("; "));
  return first.isWaiting ? { ...draft, status: "Unknown" } : draft;
}

function hookWarning({ skippedHooks = [] }: Findings): ConditionDraft[] {
  if (skippedHooks.length === 0) return [];
  return [condition("HooksSkipped", true, "UnsupportedHook", `These hooks are not run: ${firstFew(skippedHooks)}.`)];
}

/** The report on what is held, turned into an answer to the order that is not. */
export function asHeldBack(
  report: ReportedStatus,
  held: Order,
  { generation, deleting, why }: HeldBack,
): ReportedStatus {
  const heldVersion = versionOf(held);
  const message =
    `${deleting ? "Its deletion" : "It"} is held back, as after a restore of the hub: ${why}. ` +
    `The agent keeps what it has. To go ahead, run towline release, or annotate the Work with ${Annotation.release}=${heldVersion}.`;
  const conditions = report.conditions.map((each) => ({
    ...(each.type === "Applied" ? condition("Applied", false, "HeldBack", message) : each),
    observedGeneration: generation,
  }));
  return { ...report, conditions, heldVersion };
}

export function buildReport(findings: Findings): ReportedStatus {
  const { generation, specBytes, suspended } = findings;
  const statuses = findings.statuses.toSorted((a, b) => a.identifier.ordinal - b.identifier.ordinal);
  const dispatching = suspended
    ? condition("Dispatching", false, "SuspendDispatching", "Dispatching is suspended.")
    : condition("Dispatching", true, "Dispatching", "The Work is being dispatched.");
  // A spec beyond the default limit shows that this hub has a higher one.
  const leftBytes = specBytes > MAX_WORK_BYTES ? MAX_STATUS_BYTES : MAX_WORK_BYTES - ENVELOPE_BYTES - specBytes;
  const roomBytes = Math.min(MAX_STATUS_BYTES, leftBytes);
  const fits = sizeOf(statuses) <= roomBytes;
  return {
    conditions: [appliedCondition(findings), dispatching, ...hookWarning(findings)].map((each) => ({
      ...each,
      observedGeneration: generation,
    })),
    manifestStatuses: fits ? statuses : statuses.map((entry) => cutDown(entry, roomBytes / statuses.length)),
    ...(findings.tally && { tally: findings.tally }),
  };
}

export interface Report {
  readonly uid: string;
  readonly json: string;
  readonly hash: string;
}

/** What the agent has to say of each Work, for whichever stream is open. */
export class Reports {
  onChange: (name: string) => void = () => {};
  /** If nobody hears this, the hub orders the deletion again, and the answer is the same. */
  onRemoved: (name: string, uid: string) => void = () => {};
  readonly #reports = new Map<string, Report>();

  get(name: string): Report | undefined {
    return this.#reports.get(name);
  }

  set(name: string, uid: string, status: ReportedStatus): void {
    const json = JSON.stringify(status);
    const old = this.get(name);
    if (old?.uid === uid && old.json === json) return;
    this.#reports.set(name, { uid, json, hash: hashJson(status) });
    this.onChange(name);
  }

  removed(name: string, uid: string): void {
    this.#reports.delete(name);
    this.onRemoved(name, uid);
  }
}
