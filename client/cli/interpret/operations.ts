// Asks every question about one object, as the hub and an agent would.

import { editsBetween } from "../../../kube/api/edits.ts";
import { replicaRequests } from "../../../kube/kinds/components.ts";
import { attempt, InterpreterError, unlessFailing } from "../../../kube/kinds/failure.ts";
import { describeOrigin } from "../../../kube/kinds/layers.ts";
import { formatAmounts } from "../../../kube/kinds/requests.ts";
import type { KindRules, Question, StatusInput } from "../../../kube/kinds/rules.ts";
import { timestamp } from "../../../kube/meta/conditions.ts";
import { cloneJson, isObject, parseJson } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";

export interface Subject {
  /** As it is declared on the hub. */
  readonly object: Manifest;
  /** As each member has it. There is at least one. */
  readonly observed: readonly [Manifest, ...Manifest[]];
  /** One cluster's share. */
  readonly replicas: number;
}

export interface Operation {
  readonly operation: Question;
  /** Who answers. Absent where nobody does. */
  readonly source?: string;
  readonly result?: unknown;
  readonly error?: string;
}

/** The fields that differ, by path. One that is removed is null. */
function changesBetween(before: Manifest, after: Manifest): Record<string, unknown> {
  const edits = editsBetween(0, before, after);
  return Object.fromEntries(edits.map(({ path, json = "null" }) => [`.${path.join(".")}`, parseJson(json)]));
}

function statusInput(rules: KindRules, template: Manifest, { object, observed }: Subject): StatusInput {
  const members = observed.map((live, at) => {
    const status = rules.reflectStatus ? rules.reflectStatus(live) : live.status;
    const health = unlessFailing(() => rules.health(live)) ?? "Unknown";
    return { cluster: `member${at + 1}`, applied: true, health, status: isObject(status) ? status : {} };
  });
  const { generation = 1 } = object.metadata;
  const previous = isObject(object.status) ? object.status : {};
  return { template, previous, members, generation, observedGeneration: generation, current: true, now: timestamp() };
}

/** For each operation, how to ask it. Undefined where the kind has no answer. */
function askers(rules: KindRules, subject: Subject): { [Q in Question]?: (() => unknown) | undefined } {
  const { status: _, ...declared } = subject.object;
  const template = declared as Manifest;
  const [live] = subject.observed;
  const { replicas, reviseReplicas, components, podSpecs, dependencies, retain, reflectStatus, sumStatus } = rules;
  const retained = (): Manifest => {
    const desired = cloneJson(template);
    retain?.(desired, live);
    return desired;
  };
  return {
    replicas: replicas && (() => replicas(template)),
    requirements: rules.hasPods
      ? () =>
          rules.requirements?.(template) ?? {
            resourceRequest: formatAmounts(replicaRequests(template, rules)),
          }
      : undefined,
    components: components && (() => components(template)),
    reviseReplicas: reviseReplicas && (() => changesBetween(template, reviseReplicas(template, subject.replicas))),
    podSpecs: podSpecs && (() => podSpecs(template).map((path) => `.${path.join(".")}`)),
    dependencies: dependencies && (() => dependencies(template)),
    retain: retain && (() => changesBetween(template, retained())),
    reflectStatus: () => (reflectStatus ? reflectStatus(live) : live.status),
    health: () => rules.health(live),
    ...(rules.hasRun && { hasRun: () => rules.hasRun?.(isObject(live.status) ? live.status : {}) }),
    sumStatus: sumStatus && (() => sumStatus(statusInput(rules, template, subject))),
  };
}

export function askAll(rules: KindRules, subject: Subject): Operation[] {
  const { origins = {} } = rules;
  const through: { [Q in Question]?: Question } = { requirements: "podSpecs", sumStatus: "counters" };
  return Object.entries(askers(rules, subject)).map(([name, ask]): Operation => {
    const operation = name as Question;
    if (!ask) return { operation };
    // A rule that names a pod template or counters has thereby answered these too.
    const [own, derived] = [origins[operation], origins[through[operation] ?? operation]];
    const origin = own && own.type !== "crd" ? own : (derived ?? own);
    const source = origin ? describeOrigin(origin) : "Towline";
    const result = attempt(ask);
    if (result instanceof InterpreterError) return { operation, source, error: result.message };
    return { operation, source, result: result ?? null };
  });
}
