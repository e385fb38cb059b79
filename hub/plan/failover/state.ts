import type { BindingSpec } from "../../../kube/api/binding.ts";
import type { StatePreservation } from "../../../kube/api/propagation-policy.ts";
import type { Memory } from "../../../kube/api/scheduling.ts";
import { follow, parsePath } from "../../../kube/kinds/declared/path.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { mayBeCustom, type StringMap } from "../../../kube/meta/objects.ts";
import { isBundle } from "../../model/bundle.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { statusIn } from "../../model/work.ts";
import { APPLICATION_FAILURE, type Cause } from "./causes.ts";

/** `statePreservation`: values from a failed copy's status become labels on the copy that replaces it. */

/** A binding keeps the labels for so many clusters. */
const MAX_PRESERVED = 10;
const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;

/** The labels that could be read from one copy, and why another could not. */
export interface State {
  readonly labels: StringMap;
  readonly problem?: string | undefined;
}

/** The values at one path. A KindRule's paths have no indexes, so those are taken between its parts. */
function valuesAt(status: unknown, path: string): unknown[] {
  const parts = path
    .trim()
    .replace(/^\$/, "")
    .split(/\[(-?\d+)\]/);
  return parts.reduce<unknown[]>(
    (values, part, at) => {
      if (at % 2 === 1) return values.flatMap((each) => (Array.isArray(each) ? [each.at(Number(part))] : []));
      const steps = part === "" ? [] : parsePath(part);
      return values.flatMap((each) => follow(each, steps).map(({ value }) => value));
    },
    [status],
  );
}

/** Fills in a template such as `{.jobStatus.jobID}`. Undefined where a value is missing. Throws for a bad path. */
function fill(template: string, status: unknown): string | undefined {
  const parts = template.split(/\{([^{}]*)\}/).map((part, at) => {
    if (at % 2 === 0) return part;
    const [value, ...more] = valuesAt(status, part);
    if (value === undefined || value === null) return undefined;
    return typeof value === "object" || more.length > 0 ? JSON.stringify([value, ...more]) : String(value);
  });
  return parts.includes(undefined) ? undefined : parts.join("");
}

/** `carried` are the labels that the copy was given itself. They stand in for what it has not got far enough to report. */
export function readState({ rules }: StatePreservation, status: unknown, carried: StringMap = {}): State {
  const labels: [string, string][] = [];
  let problem: string | undefined;
  for (const { aliasLabelName: name, jsonPath } of rules) {
    try {
      const value = fill(jsonPath, status) ?? (Object.hasOwn(carried, name) ? carried[name] : undefined);
      if (value === undefined) problem ??= `its status has nothing at ${jsonPath}`;
      else if (LABEL_VALUE.test(value)) labels.push([name, value]);
      else problem ??= `what its status has at ${jsonPath} is not a valid label value`;
    } catch (error) {
      problem ??= `${jsonPath} cannot be read: ${messageOf(error)}`;
    }
  }
  return { labels: Object.fromEntries(labels), problem };
}

/** The rules that no status could satisfy, so that they are found before a failover needs them. */
export function* unreadableRules({ failover }: Pick<BindingSpec, "failover">): Generator<string> {
  for (const each of [failover?.application, failover?.cluster]) {
    for (const { jsonPath } of each?.statePreservation?.rules ?? []) {
      try {
        fill(jsonPath, {});
      } catch (error) {
        yield `statePreservation cannot read ${jsonPath}, which would hold up a failover: ${messageOf(error)}.`;
      }
    }
  }
}

/** Gives the state of the copy that a cause moves. Undefined where the policy preserves none of this object. */
export function stateReader(
  hub: HubSnapshot,
  template: Template,
  { failover }: BindingSpec,
  { preserved }: Memory,
): ((cluster: string, cause: Cause) => State | undefined) | undefined {
  if (!failover?.application?.statePreservation && !failover?.cluster?.statePreservation) return undefined;
  // The policy may also select the workload's Service or ConfigMap, which must not wait for state that they never have.
  if (isBundle(template) || !(mayBeCustom(template) || hub.interpreter.rulesOf(template).hasPods)) return undefined;
  return (cluster, { reason }) => {
    const terms = (reason === APPLICATION_FAILURE ? failover.application : failover.cluster)?.statePreservation;
    const reported = statusIn(hub.worksOf(template.identity).get(cluster), template.identity);
    return terms && readState(terms, reported?.status, preserved?.[cluster]);
  };
}

/** The labels of each target. A new one gets those of a copy that has just left, and keeps them while it is a target. */
export function handOver(
  before: Memory["preserved"],
  departed: readonly StringMap[],
  targets: ReadonlySet<string>,
  holders: ReadonlySet<string>,
): Memory["preserved"] {
  const arrivals = departed.length > 0 ? [...targets.difference(holders)].sort() : [];
  const given = arrivals.map((name, at): [string, StringMap] => [name, departed[at % departed.length] ?? {}]);
  const kept = Object.entries(before ?? {}).filter(([name]) => targets.has(name) && holders.has(name));
  return Object.fromEntries([...kept, ...given].slice(0, MAX_PRESERVED));
}

/** Says why a workload stays in clusters that it should leave. Undefined where there are none. */
export function stateMissing(problems: ReadonlyMap<string, string>): ConditionDraft | undefined {
  const parts = Array.from(problems, ([name, why]) => `${name}: ${why}`).sort();
  const message = `It stays, since the state that its policy preserves cannot be read. ${parts.slice(0, MAX_PRESERVED).join("; ")}.`;
  return parts.length > 0 ? condition("Evicted", false, "StateMissing", message) : undefined;
}
