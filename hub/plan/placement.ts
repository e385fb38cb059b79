import type { Binding, TargetCluster } from "../../kube/api/binding.ts";
import { Annotation } from "../../kube/api/keys.ts";
import { chooseName } from "../../kube/api/names.ts";
import { DEFAULT_SCHEDULER } from "../../kube/api/propagation-policy.ts";
import { INTERPRETER_FAILED } from "../../kube/kinds/failure.ts";
import { condition } from "../../kube/meta/conditions.ts";
import { keyOf, refOf } from "../../kube/meta/objects.ts";
import { isAttached, ownerAnnotations, targetsOf } from "../model/binding.ts";
import { customaryBindingName } from "../model/names.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import type { Template } from "../model/template.ts";
import { clusterRefusal, isBound } from "../model/tenancy.ts";
import type { Source } from "./admit.ts";
import { allocatedAnnotation, omissionOf } from "./declared.ts";
import { inheritedTerms, requirersOf, type User } from "./dependencies.ts";
import { asAllowed } from "./enforced.ts";
import { BUNDLE_FAULTS, type HoldReason, type PlannedBinding, TENANT_FAULTS } from "./model.ts";
import { type OwnPlacement, placeByPolicy, unscheduled } from "./schedule/place.ts";
import { type Matched, rankAnnotation } from "./succession.ts";

export interface PlacementInput {
  readonly hub: HubSnapshot;
  readonly template: Template;
  readonly matched: Matched;
  readonly current: Binding | undefined;
  readonly users: readonly User[];
}

/** Where a template goes, in its own right and for its users. */
export interface Placed extends Omit<OwnPlacement, "spec" | "annotations"> {
  readonly binding: PlannedBinding | undefined;
  /** Undefined until it is scheduled, which is not the same as scheduled nowhere. */
  readonly targets: readonly TargetCluster[] | undefined;
}

const REQUIRED = condition("Scheduled", true, "Required", "It goes wherever the workloads that need it go.");

function forUsers({ hub, template, current, users }: PlacementInput): OwnPlacement {
  const { retain, ...terms } = inheritedTerms(users, current, hub.interpreter.rulesOf(template).holdsData);
  const resource = { ...refOf(template), uid: template.metadata.uid };
  return {
    spec: { resource, schedulerName: DEFAULT_SCHEDULER, ...terms },
    annotations: { [Annotation.retain]: retain },
    conditions: [REQUIRED],
  };
}

function toBinding(input: PlacementInput, own: Pick<OwnPlacement, "spec" | "annotations">): PlannedBinding {
  const { hub, template, matched, current } = input;
  const { namespace } = template.metadata;
  const isTaken = (name: string): boolean => hub.binding(keyOf({ namespace, name })) !== undefined;
  const name = current?.metadata.name ?? chooseName(customaryBindingName(refOf(template)), template.identity, isTaken);
  return {
    namespace,
    name,
    spec: own.spec,
    annotations: {
      [Annotation.run]: current?.metadata.annotations?.[Annotation.run],
      ...own.annotations,
      [Annotation.allocated]: allocatedAnnotation(template, current),
      [Annotation.omittedCount]: omissionOf(template, current).annotation,
      [Annotation.policyGone]: matched.vacancy,
      ...(matched.match && { [Annotation.policyRank]: rankAnnotation(matched.match) }),
    },
  };
}

/** The binding of a template that is on hold: the one that it has, or else a first one that can say why. */
export function heldBinding(input: PlacementInput, reason: HoldReason): PlannedBinding | undefined {
  const { matched, current, users } = input;
  const isAwaited = reason === "MissingOverrides" || reason === "MissingPriorityClass";
  const isSelected = isAwaited || [...BUNDLE_FAULTS, ...TENANT_FAULTS, INTERPRETER_FAILED].includes(reason);
  const policy = isSelected ? matched.match?.policy : undefined;
  const isOnlyNeeded = !policy && users.length > 0 && (!current || isAttached(current));
  if (isOnlyNeeded && [...TENANT_FAULTS, INTERPRETER_FAILED].includes(reason))
    return place(input, { by: "users" }).binding;
  // Once the copies of a refused kind have gone, a binding that still named their clusters would hold up a drain.
  const isOurs = (current?.spec.schedulerName || DEFAULT_SCHEDULER) === DEFAULT_SCHEDULER;
  const hasLeft = reason === "KindNotAllowed" && isOurs && input.hub.worksOf(input.template.identity).size === 0;
  if (policy && (hasLeft || !current?.spec.clusters)) {
    const own = unscheduled({ ...input, policy });
    const left = hasLeft && { clusters: undefined, gracefulEvictionTasks: undefined };
    return toBinding(input, { ...own, spec: { ...own.spec, ...left, requiredBy: current?.spec.requiredBy } });
  }
  return (
    current && toBinding(input, { spec: current.spec, annotations: policy ? ownerAnnotations(policy.metadata) : {} })
  );
}

/** A Tenant's Namespace arrives only in its clusters. Where it is already it stays, since others may have put things in it. */
function everywhere({ hub, template }: PlacementInput): TargetCluster[] {
  const tenancy = hub.tenancyOf(template.metadata.name);
  const works = isBound(tenancy) ? hub.worksOf(template.identity) : undefined;
  return hub.clusters().flatMap((cluster) => {
    const { name } = cluster.metadata;
    return cluster.spec?.id && (!works || works.has(name) || !clusterRefusal(tenancy, cluster)) ? { name } : [];
  });
}

export function place(input: PlacementInput, source: Source): Placed {
  const { current, users } = input;
  if (source.by === "everywhere") return { binding: undefined, targets: everywhere(input), conditions: [] };
  if (source.by === "users" && users.length === 0) return { binding: undefined, targets: [], conditions: [] };

  const own: OwnPlacement =
    source.by === "policy"
      ? placeByPolicy({ ...input, policy: source.policy })
      : source.by === "binding"
        ? { spec: source.binding.spec, annotations: {}, conditions: source.scheduled ? [source.scheduled] : [] }
        : forUsers(input);
  const spec = { ...own.spec, requiredBy: requirersOf(asAllowed(input.hub, input.template, users)) };
  const isDecided = spec.clusters ?? spec.requiredBy ?? current?.spec.requiredBy;
  return { ...own, binding: toBinding(input, { ...own, spec }), targets: isDecided && targetsOf(spec) };
}
