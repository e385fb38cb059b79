import { Annotation } from "../../../kube/api/keys.ts";
import { type Amounts, formatAmounts } from "../../../kube/kinds/requests.ts";
import { type ConditionDraft, condition, isTrue } from "../../../kube/meta/conditions.ts";
import { canonicalJson } from "../../../kube/meta/json.ts";
import { amountOf, fits, type QuotaClaim } from "../../model/quota.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import type { WorkEntry } from "../../model/work.ts";
import type { Hold, Plan, PlannedBinding, Recheck } from "../model.ts";
import type { Rendering } from "../render/render.ts";
import { modeOf } from "../schedule/model.ts";
import { copiesOf, type Proposal } from "./copies.ts";
import { isCharged, isStaying, usageOfWorks } from "./cost.ts";
import { chargeFor, decide, type Question } from "./decide.ts";
import { describeShortfalls, limitsOf } from "./limits.ts";

/** quota/ is the stage of a plan that holds back what the namespace's FederatedResourceQuotas have no room for. */

/** Stands in for `Scheduled` on a binding whose clusters we do not choose, or that fits none. */
export const WITHIN_QUOTA = "WithinQuota";

export interface Limited {
  readonly works: ReadonlyMap<string, Rendering>;
  /** The binding without the old copies that are wanted back but have no room. Those leave once the rest are healthy. */
  readonly binding?: PlannedBinding | undefined;
  /** An old copy in one of these clusters is about to be taken back, and must not leave meanwhile. */
  readonly deferred?: ReadonlyMap<string, string>;
  /** The clusters whose Works wait for room. */
  readonly waiting?: readonly string[];
  readonly condition?: ConditionDraft;
  readonly claim?: QuotaClaim;
  readonly recheck?: Recheck;
}

/** Undefined in a namespace that has no limits. */
function accountOf(
  { ledger }: HubSnapshot,
  { identity, metadata: { namespace } }: Template,
): Pick<Question, "limits" | "held" | "used"> | undefined {
  if (!ledger || !namespace) return undefined;
  const limits = limitsOf(ledger.quotasIn(namespace));
  return limits.length > 0 ? { limits, held: ledger.chargeOf(identity), used: ledger.usedIn(namespace) } : undefined;
}

/**
 * Where no charge is recorded, every copy counts, also two that shared their room in a move. So a template that is
 * deleted in mid-move and made again has no right to all that its departing copies are charged.
 */
function unpaidOf(hub: HubSnapshot, { identity }: Template): Amounts {
  if (hub.bindingOf(identity)?.metadata.annotations?.[Annotation.charge]) return new Map();
  const works = [...hub.worksOf(identity).values()];
  return usageOfWorks(
    hub,
    works.filter((work) => work.metadata.deletionTimestamp && isCharged(hub, work)),
  );
}

/** Blocks the Works that do not fit. `conditions` are those of the stages before. */
export function limitByQuota(proposal: Proposal, conditions: readonly ConditionDraft[]): Limited {
  const { hub, template, binding } = proposal;
  const account = accountOf(hub, template);
  if (!account) return { works: proposal.works };
  const copies = copiesOf(proposal);
  const isDivided = modeOf(binding?.spec.placement ?? {}) !== "Duplicated" || isTrue(conditions, "ReplicasDivided");
  const unpaid = unpaidOf(hub, template);
  const { charge, shortfalls, refused, later, isPassing } = decide({ ...account, unpaid, copies, isDivided });
  const waiting = [...refused, ...later].map(({ cluster }) => cluster);
  const limited = { waiting, claim: { charge, shortfalls }, recheck: { onHealth: isPassing || copies.mayFall } };
  // To block or defer a Work takes it back, so an old copy that may not count again yet is left out instead.
  const works = new Map(proposal.works);
  for (const { cluster, isReturning } of [...refused, ...later]) if (isReturning) works.delete(cluster);
  if (shortfalls.length === 0) {
    const deferred = new Map(later.map(({ cluster }) => [cluster, "it waits until its other copies have made room"]));
    return { ...limited, works, ...(later.length > 0 && { deferred }) };
  }

  const { reason, message } = describeShortfalls(shortfalls, account.held, account.used);
  for (const { cluster, isReturning } of refused) if (!isReturning) works.set(cluster, { blocked: message, reason });
  const type = isTrue(conditions, "Scheduled") ? "Scheduled" : WITHIN_QUOTA;
  const clusters = binding?.spec.clusters?.filter(({ name }) => works.has(name) || !proposal.works.has(name));
  const narrowed = binding && { ...binding, spec: { ...binding.spec, clusters } };
  return { ...limited, works, binding: narrowed, condition: condition(type, false, reason, `${message}.`) };
}

/** A template on hold sends nothing, but gives back the room of the copies that have gone. */
function claimOnHold(hub: HubSnapshot, template: Template, { reason }: Hold): QuotaClaim | undefined {
  const account = accountOf(hub, template);
  if (!account) return undefined;
  // Its copies cannot be measured, but they still run.
  if (reason === "InterpreterFailed") return { charge: account.held, shortfalls: [] };
  const { leaving } = copiesOf({ hub, template, binding: undefined, works: new Map() });
  return { charge: chargeFor(account, new Map(), leaving), shortfalls: [] };
}

/** What a template on hold needs to keep these old copies, which may so far have shared their replacements' room. */
export function claimToTakeBack(
  hub: HubSnapshot,
  template: Template,
  returning: readonly WorkEntry[],
): QuotaClaim | undefined {
  const account = accountOf(hub, template);
  if (!account) return undefined;
  const needed = usageOfWorks(hub, [...hub.worksOf(template.identity).values().filter(isStaying), ...returning]);
  const shortfalls = account.limits
    .map((limit) => ({ ...limit, needed: amountOf(needed, limit.resource) }))
    .filter((each) => !fits(each, account.held, account.used));
  return { charge: chargeFor(account, shortfalls.length > 0 ? new Map() : needed, account.held), shortfalls };
}

function chargeText(charge: Amounts | undefined): string | undefined {
  return charge?.values().some((millis) => millis > 0n) ? canonicalJson(formatAmounts(charge)) : undefined;
}

/** Puts the template's charge on its binding, which is written before any Work. */
export function recordCharge(hub: HubSnapshot, template: Template, plan: Plan): Plan {
  if (!plan.binding) return plan;
  const quota = plan.action === "sync" ? plan.quota : (plan.quota ?? claimOnHold(hub, template, plan));
  if (!quota && !hub.bindingOf(template.identity)?.metadata.annotations?.[Annotation.charge]) return plan;
  const annotations = { ...plan.binding.annotations, [Annotation.charge]: chargeText(quota?.charge) };
  return { ...plan, quota, binding: { ...plan.binding, annotations } };
}
