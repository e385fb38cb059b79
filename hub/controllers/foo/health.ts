import type { Health } from "../../../kube/api/schema.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { compareText } from "../../../kube/meta/objects.ts";
import { healthOf, isUpToDate, type WorkEntry } from "../../model/work.ts";
import type { Contents } from "./manifests.ts";

/** A Foo is as healthy as the worst of its Works. This file says so in the conditions that kstatus reads. */

/** An object that is not healthy in some cluster. */
export interface Ailing {
  readonly label: string;
  readonly health: Health;
  /** Undefined until its Work holds the present manifest. */
  readonly work: WorkEntry | undefined;
}

export interface ClusterHealth {
  readonly name: string;
  readonly ailing: readonly Ailing[];
  /** The cluster is not Ready, so what it last said may no longer be true. */
  readonly isStale: boolean;
}

const WORST_FIRST: readonly Health[] = ["Unhealthy", "Progressing", "Unknown"];
const MAX_NAMED = 5;

const byHealth = (a: Pick<Ailing, "health">, b: Pick<Ailing, "health">): number =>
  WORST_FIRST.indexOf(a.health) - WORST_FIRST.indexOf(b.health);

/** The objects that are not healthy in one cluster, the worst first. */
export function ailingIn({ parcels }: Contents, existing: readonly WorkEntry[]): Ailing[] {
  const byName = new Map(existing.map((work) => [work.metadata.name, work]));
  return parcels
    .map(({ label, workName, draft }) => {
      const stored = byName.get(workName);
      const work = stored && isUpToDate(stored, draft) ? stored : undefined;
      return { label, work, health: healthOf(work) };
    })
    .filter(({ health }) => health !== "Healthy")
    .sort((a, b) => byHealth(a, b) || compareText(a.label, b.label));
}

export function firstFew<T>(items: readonly T[], show: (item: T) => string): string {
  const more = items.length > MAX_NAMED ? [`and ${items.length - MAX_NAMED} more`] : [];
  return [...items.slice(0, MAX_NAMED).map(show), ...more].join("; ");
}

export function describeAiling({ label, health }: Ailing): string {
  return health === "Unknown" ? `the health of ${label} is unknown` : `${label} is ${health.toLowerCase()}`;
}

function readyCondition(applied: ConditionDraft, clusters: readonly ClusterHealth[]): ConditionDraft {
  const notReady = (reason: string, message: string): ConditionDraft => condition("Ready", false, reason, message);
  if (applied.status !== "True" && applied.reason !== "Pending") return notReady(applied.reason, applied.message);
  if (clusters.length === 0) return notReady("NoClusters", "No cluster has joined.");
  const ailing = clusters.flatMap(({ name, ailing }) => ailing.map((each) => ({ ...each, name }))).sort(byHealth);
  const named = firstFew(ailing, (each) => `${each.name}: ${describeAiling(each)}`);
  if (ailing[0]?.health === "Unhealthy") return notReady("Unhealthy", named);
  if (applied.status !== "True") return notReady(applied.reason, applied.message);
  if (ailing.length > 0) return notReady("Progressing", named);
  const stale = clusters.filter(({ isStale }) => isStale);
  if (stale.length > 0) {
    return notReady(
      "ClusterNotReady",
      firstFew(stale, ({ name }) => `${name} is not Ready`),
    );
  }
  return condition("Ready", true, "Healthy", "Every object is healthy in every cluster.");
}

/** `Ready`, and while that is False one of `Stalled`, which only an edit ends, and `Reconciling`. */
export function healthConditions(applied: ConditionDraft, clusters: readonly ClusterHealth[]): ConditionDraft[] {
  const ready = readyCondition(applied, clusters);
  if (ready.status === "True") return [ready];
  return [
    ready,
    condition(ready.reason === "InvalidManifest" ? "Stalled" : "Reconciling", true, ready.reason, ready.message),
  ];
}
