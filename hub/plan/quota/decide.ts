import { type Amounts, maxAmounts, sumAmounts } from "../../../kube/kinds/requests.ts";
import { amountOf, fits, type Limit, negated, type QuotaClaim } from "../../model/quota.ts";
import type { Copies, Copy } from "./copies.ts";

/**
 * Which of a template's changes its quotas allow, as arithmetic.
 *
 * A template is charged for the copies that it is to have. A copy that is leaving keeps its room until it has gone, and
 * its replacement shares that room. So a move needs none of its own, and nobody else can take it on the way.
 */

export interface Question {
  readonly limits: readonly Limit[];
  /** The template's charge so far, and that of the whole namespace. */
  readonly held: Amounts;
  readonly used: Amounts;
  /** The part of `held` that is only counted, and was never granted. */
  readonly unpaid?: Amounts;
  readonly copies: Copies;
  /** Its clusters share one count, so that what one loses another may be meant to gain. */
  readonly isDivided: boolean;
}

export interface Decision extends QuotaClaim {
  /** These stay as they are, for want of room. */
  readonly refused: readonly Copy[];
  /** These grow once the others have shrunk. */
  readonly later: readonly Copy[];
  /** The charge includes room that is needed only while the Works are being written. */
  readonly isPassing: boolean;
}

const peakOf = ({ now, next }: Copy): Amounts => maxAmounts([now, next]);

function exceeds({ limits }: Question, amounts: Amounts, bound: Amounts): boolean {
  return limits.some(({ resource }) => amountOf(amounts, resource) > amountOf(bound, resource));
}

/** What is needed, and as much more of the present charge as the copies in `remaining` still take. */
export function chargeFor(
  { limits, held }: Pick<Question, "limits" | "held">,
  needed: Amounts,
  remaining: Amounts,
): Amounts {
  const kept = limits.map(({ resource }): [string, bigint] => {
    const [had, left] = [amountOf(held, resource), amountOf(remaining, resource)];
    // biome-ignore lint/complexity/useMathMinMax: Math.min takes no bigint
    return [resource, had < left ? had : left];
  });
  const charge = maxAmounts([new Map(kept), needed]);
  return new Map(kept.map(([resource]) => [resource, amountOf(charge, resource)]));
}

/** What a template that waits may still do: shrink, and put copies into the room that it holds already. */
function withinCharge(
  question: Question,
  growing: readonly Copy[],
  shrinking: readonly Copy[],
): Omit<Decision, "shortfalls"> {
  const { held, copies, isDivided } = question;
  const refused = isDivided ? [...shrinking] : [];
  const hasMovedTwice = exceeds(question, copies.moved, held);
  let taken = sumAmounts(copies.wanted.map(({ now }) => now));
  for (const copy of growing) {
    const grown = sumAmounts([taken, peakOf(copy), negated(copy.now)]);
    if (exceeds(question, grown, held) || (hasMovedTwice && !copy.isReturning)) refused.push(copy);
    else taken = grown;
  }
  const returning = refused.filter(({ isReturning }) => isReturning).map(({ next }) => next);
  const charge = chargeFor(question, taken, sumAmounts([taken, copies.leaving, ...returning]));
  return { charge, refused, later: [], isPassing: true };
}

export function decide(question: Question): Decision {
  const { limits, held, used, copies, unpaid = new Map() } = question;
  const growing = copies.wanted.filter(({ now, next }) => exceeds(question, next, now));
  const shrinking = copies.wanted.filter(
    ({ now, next }) => exceeds(question, now, next) && !exceeds(question, next, now),
  );
  const wanted = sumAmounts(copies.wanted.map(({ next }) => next));

  // Works are written in any order. Where that could take more than the start or the end does, some shrink first.
  const peak = sumAmounts(copies.wanted.map(peakOf));
  const hasPeak = exceeds(question, peak, maxAmounts([wanted, held]));
  const later = hasPeak && shrinking.length > 0 ? growing : [];
  // One set of old copies is free. Without this, a workload that never turns healthy could spread from move to move.
  const needed = maxAmounts([
    hasPeak && later.length === 0 ? peak : wanted,
    ...(growing.length > 0 ? [copies.moved] : []),
  ]);

  const shortfalls = limits
    .map((limit) => ({ ...limit, needed: amountOf(needed, limit.resource), unpaid: amountOf(unpaid, limit.resource) }))
    .filter((each) => !fits(each, held, used));
  if (shortfalls.length > 0) {
    const granted = { ...question, held: sumAmounts([held, negated(unpaid)]) };
    return { ...withinCharge(granted, growing, shrinking), shortfalls };
  }
  const charge = chargeFor(question, needed, sumAmounts([wanted, copies.leaving]));
  return { charge, shortfalls, refused: [], later, isPassing: hasPeak };
}
