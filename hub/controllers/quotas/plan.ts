import { Annotation, Label } from "../../../kube/api/keys.ts";
import { hashedName } from "../../../kube/api/names.ts";
import type { FederatedResourceQuota, QuotaStatus } from "../../../kube/api/quota.ts";
import { type Amounts, parseAmounts, sumAmounts } from "../../../kube/kinds/requests.ts";
import { resourceOf } from "../../../kube/kinds/usage.ts";
import { type ConditionDraft, condition, findCondition, stampConditions } from "../../../kube/meta/conditions.ts";
import { dig, hashJson, isObject } from "../../../kube/meta/json.ts";
import { keyOf } from "../../../kube/meta/objects.ts";
import { amountOf } from "../../model/quota.ts";
import { isReported, type WorkEntry } from "../../model/work.ts";
import { formatAmount } from "../../plan/quota/limits.ts";
import type { Draft } from "../../state/sync.ts";

/** The Works of a quota's static assignments, and its status. */

const MAX_DESCRIBED = 10;
/** A quota must fit in etcd however many clusters it names. */
const MAX_AGGREGATE_BYTES = 512 * 1024;

/** One ResourceQuota for each assigned cluster. */
export function draftsOf({ metadata: { namespace, name }, spec }: FederatedResourceQuota): Draft[] {
  const workName = hashedName(`${name}-quota`, `FederatedResourceQuota/${keyOf({ namespace, name })}`);
  return (spec.staticAssignments ?? []).map(({ clusterName, hard }) => {
    const manifest = { apiVersion: "v1", kind: "ResourceQuota", metadata: { namespace, name }, spec: { hard } };
    const workSpec = { workload: { manifests: [manifest] } };
    const labels = { [Label.managed]: "true" };
    const annotations = { [Annotation.template]: undefined };
    const content = { spec: workSpec, specHash: hashJson(workSpec), labels, annotations };
    return { cluster: clusterName, name: workName, content, isAdmins: true };
  });
}

export interface Assignment {
  readonly cluster: string;
  readonly work: WorkEntry | undefined;
  /** Why its Work could not be written. */
  readonly blocked: string | undefined;
}

function reportedBy({ work }: Assignment, field: "hard" | "used"): Record<string, string> | undefined {
  const reported = dig(work?.status?.manifestStatuses?.[0]?.status, field);
  if (!isObject(reported)) return undefined;
  return Object.fromEntries(
    Object.entries(reported).filter((each): each is [string, string] => typeof each[1] === "string"),
  );
}

function appliedCondition(assignments: readonly Assignment[]): ConditionDraft {
  const problems = assignments.flatMap(({ cluster, work, blocked }) => {
    if (blocked) return { isFailure: true, text: `${cluster}: ${blocked}` };
    if (!work || !isReported(work)) return { isFailure: false, text: `${cluster}: waiting for the agent` };
    const applied = findCondition(work.status?.conditions, "Applied");
    return applied?.status === "True" ? [] : { isFailure: true, text: `${cluster}: ${applied?.message}` };
  });
  if (problems.length === 0)
    return condition("Applied", true, "Applied", "Every assigned cluster has its ResourceQuota.");
  const shown = problems.toSorted((a, b) => Number(b.isFailure) - Number(a.isFailure)).slice(0, MAX_DESCRIBED);
  const more = problems.length > shown.length ? `; and ${problems.length - shown.length} more` : "";
  const reason = shown[0]?.isFailure ? "ApplyFailed" : "Pending";
  return condition("Applied", false, reason, shown.map(({ text }) => text).join("; ") + more);
}

/** `charged` is what the hub counts. Members also see what it cannot, such as the pods that an autoscaler has added. */
export function quotaStatus(
  { metadata, spec, status }: FederatedResourceQuota,
  assignments: readonly Assignment[],
  { charged, waiting }: { readonly charged: Amounts; readonly waiting: number },
): QuotaStatus {
  const entries = assignments.map((each) => ({
    clusterName: each.cluster,
    hard: reportedBy(each, "hard"),
    used: reportedBy(each, "used"),
  }));
  const reported = sumAmounts(entries.map(({ used }) => parseAmounts(used)));
  const assigned = spec.staticAssignments?.flatMap(({ hard }) => Object.keys(hard)) ?? [];
  const used = Array.from(new Set([...Object.keys(spec.overall), ...assigned]), (key) => {
    const [ours, theirs] = [key in spec.overall ? amountOf(charged, resourceOf(key)) : 0n, amountOf(reported, key)];
    return [key, formatAmount(key, ours > theirs ? ours : theirs)];
  });
  let room = MAX_AGGREGATE_BYTES;
  const listed = entries.filter((entry) => {
    room -= JSON.stringify(entry).length;
    return room >= 0;
  });
  const applied = { ...appliedCondition(assignments), observedGeneration: metadata.generation };
  return {
    observedGeneration: metadata.generation,
    overall: spec.overall,
    overallUsed: Object.fromEntries(used),
    waiting,
    ...(assignments.length > 0 && {
      aggregatedStatus: listed,
      conditions: stampConditions([applied], status?.conditions),
    }),
  };
}
