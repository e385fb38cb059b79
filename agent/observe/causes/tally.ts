import { type Cause, MAX_CAUSE_LENGTH, MAX_CAUSES } from "../../../kube/api/causes.ts";
import { conditionOf } from "../../../kube/kinds/status.ts";
import { truncate } from "../../../kube/meta/errors.ts";
import { dig } from "../../../kube/meta/json.ts";
import { compareText, type Manifest } from "../../../kube/meta/objects.ts";
import { podFindings, type Warning } from "./pod.ts";
import { type Finding, refusedCreation, textOf } from "./wording.ts";

export const FAILED_CREATE = "FailedCreate";

/** Sums up one workload's pods as they are read, so that none has to be kept. */
export class CauseTally {
  readonly #causes = new Map<string, Cause>();
  #alive = 0;
  #newestMs = 0;

  addPod(pod: Manifest, warnings: readonly Warning[], nowMs: number): void {
    const { creationTimestamp = "", deletionTimestamp } = pod.metadata;
    if (!deletionTimestamp && !["Succeeded", "Failed"].includes(textOf(dig(pod, "status", "phase")))) this.#alive++;
    this.#newestMs = Math.max(this.#newestMs, Date.parse(creationTimestamp) || 0);
    const findings = podFindings(pod, warnings, nowMs);
    // Two containers may lack the same thing.
    for (const finding of new Map(findings.map((each) => [each.message, each])).values()) this.#add(finding, 1);
  }

  /**
   * Adds why pods are missing. Call it after the last pod, with the workload's own status and warnings. An event stays
   * for an hour, so it counts only while pods are missing and none has been made since.
   */
  addRefusal(status: unknown, wanted: number, warnings: readonly Warning[]): void {
    const missing = wanted - this.#alive;
    const failure = conditionOf(status, "ReplicaFailure");
    const event = warnings.find(({ reason }) => reason === FAILED_CREATE);
    if (failure?.status === "True" && failure.reason === FAILED_CREATE)
      this.#add(refusedCreation(textOf(failure.message)), Math.max(missing, 1));
    else if (event && missing > 0 && event.atMs >= this.#newestMs) this.#add(refusedCreation(event.message), missing);
  }

  /** The commonest first. The order in which the pods came makes no difference. */
  get causes(): Cause[] {
    return [...this.#causes]
      .sort(([keyA, a], [keyB, b]) => b.count - a.count || compareText(keyA, keyB))
      .slice(0, MAX_CAUSES)
      .map(([, cause]) => cause);
  }

  #add(finding: Finding, count: number): void {
    const [reason, message] = [finding.reason, truncate(finding.message, MAX_CAUSE_LENGTH)];
    const key = `${reason} ${message}`;
    this.#causes.set(key, { reason, message, count: count + (this.#causes.get(key)?.count ?? 0) });
  }
}
