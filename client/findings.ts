// What there is to say of a workload, with nothing said twice. The command line and the web page each lay it out.

import { describeCause, describeGroup } from "../kube/api/causes.ts";
import { describe } from "../kube/meta/objects.ts";
import { printable } from "../kube/program/terminal.ts";
import type {
  ClusterVerdict,
  ExplainResponse,
  Leaving,
  ObjectRef,
  PlacedObject,
  Placement,
  Tally,
  Workload,
} from "./index.ts";

interface Known {
  readonly workload?: Workload | undefined;
  readonly explanation?: Pick<ExplainResponse, "blockers"> | undefined;
}

/** What is wrong with the workload as a whole, less what its placements and its rollout say already. */
export function problemsOf({ workload, explanation }: Known): string[] {
  if (explanation?.blockers.length && (!workload || workload.ready)) return explanation.blockers.map(printable);
  return (workload?.conditions ?? [])
    .filter(({ type, status }) => status === "False" && type !== "FullyApplied")
    .filter(({ type, reason }) => type !== "RolledOut" || !workload?.rollout || reason === "RevisionTooLarge")
    .map(({ reason, message }) => printable(`${reason}: ${message}`));
}

/** A cause that several clusters report is said once, for all of them. */
export function sharedCauses({ workload }: Known): string[] {
  return (workload?.causes ?? [])
    .filter(({ clusterCount }) => clusterCount > 1)
    .map(describeGroup)
    .map(printable);
}

/** Where a Bundle's objects tell what is wrong, its own message would only repeat them. */
function errorOf({ error, applied, objects = [] }: Placement): string {
  return applied && objects.some((each) => each.error) ? "" : error;
}

/** What to say under one cluster: its messages and its objects, with none that repeats a cause. */
export function detailsOf({ workload }: Known, placement: Placement): { messages: string[]; objects: PlacedObject[] } {
  const { cluster, applied, objects = [] } = placement;
  const causes = (workload?.causes ?? []).filter(({ clusters }) => clusters.includes(cluster));
  const error = applied && causes.length > 0 && !workload?.failure ? "" : errorOf(placement);
  const own = causes.filter(({ clusterCount }) => clusterCount === 1).map(describeCause);
  return {
    messages: [error, ...own.filter((line) => !error.includes(line))].filter(Boolean),
    objects: objects.map((each) =>
      causes.some(({ object }) => object === (each.ref ? describe(each.ref) : "")) ? { ...each, error: "" } : each,
    ),
  };
}

/** `16/18 objects healthy, 2 progressing` */
export function tallyOf({ healthy, progressing, unhealthy, unknown }: Tally): string {
  const others = Object.entries({ unhealthy, progressing, unknown }).filter(([, count]) => count > 0);
  const total = healthy + progressing + unhealthy + unknown;
  const first = `${healthy}/${total} ${total === 1 ? "object" : "objects"} healthy`;
  return [first, ...others.map(([word, count]) => `${count} ${word}`)].join(", ");
}

/** `held until someone runs towline confirm: …` */
export function describeLeaving({ message, held, waitsUntil }: Leaving): string {
  const state = held ? "held until someone runs towline confirm" : waitsUntil ? `leaves once ${waitsUntil}` : "leaving";
  return `${state}: ${message}`;
}

/** Which of a Bundle's manifests an override changed. */
function reachOf(override: ObjectRef, reaches: ClusterVerdict["reaches"] = []): string {
  const reach = reaches.find(({ policy }) => policy && describe(policy) === describe(override));
  if (!reach) return "";
  const more = reach.count - reach.manifests.length;
  return `: ${reach.manifests.map(describe).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

/** What shapes one cluster's copy: its stage, its overrides and its variables. */
export function notesOf({ overrides, reaches, stage, revision, variables }: ClusterVerdict): string[] {
  return [
    ...(stage ? [`stage ${stage}, revision ${revision}`] : []),
    ...overrides.map((override) => `overridden by ${describe(override)}${reachOf(override, reaches)}`),
    ...(variables.length > 0 ? [`variables: ${variables.join(", ")}`] : []),
  ];
}
