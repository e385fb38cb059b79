import { compareText } from "../../../kube/meta/objects.ts";
import type { Finding } from "../../../kube/program/findings.ts";

/** What is said of one kind of fault, however many have it. */
export type Problem = Required<Pick<Finding, "level" | "message" | "remedy">>;

export const warning = (message: string, remedy: string): Problem => ({ level: "warning", message, remedy });
export const failure = (message: string, remedy: string): Problem => ({ level: "failed", message, remedy });

/** One cluster, Work or certificate that has a fault, with its particulars. */
export type Case<Reason extends string> = readonly [reason: Reason, subject: string];

/** One finding for each kind of fault that has cases, in the order of `problems`. */
export function collect<Reason extends string>(
  check: string,
  problems: Readonly<Record<Reason, Problem>>,
  cases: readonly Case<NoInfer<Reason>>[],
): Finding[] {
  const byReason = Map.groupBy(cases, ([reason]) => reason as string);
  return Object.entries<Problem>(problems).flatMap(([reason, problem]) => {
    const subjects = byReason.get(reason)?.map(([, subject]) => subject);
    return subjects ? { check, reason, ...problem, subjects: subjects.sort(compareText) } : [];
  });
}
