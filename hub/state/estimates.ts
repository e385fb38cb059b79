import { Counter } from "prom-client";
import type { TargetCluster } from "../../kube/api/binding.ts";
import { type Cluster, isReady } from "../../kube/api/cluster.ts";
import { messageOf, truncate } from "../../kube/meta/errors.ts";
import { pause } from "../../kube/meta/timing.ts";
import { lruCache } from "../../kube/runtime/cache.ts";
import type { FitAnswer, FitQuestion } from "../../proto/towline/v1/fit.ts";
import type { Estimate, EstimateSource, Need, Unit } from "../model/estimate.ts";
import type { HubSnapshot } from "../model/snapshot.ts";
import { displacement, fitInSum, totalOf } from "../plan/schedule/sizing.ts";
import { ESTIMATES } from "../timings.ts";
import { type Arrival, Arrivals, newestWithin, outstanding, podsOf } from "./arrivals.ts";

/**
 * A plan cannot wait for an agent. So it is made within an inquiry, which notes the estimates that it lacked. Whoever
 * made it then asks for those, and plans again. A plan that needs none is made once, and asks nobody.
 */

export type AskAgent = (cluster: string, question: FitQuestion, signal: AbortSignal) => Promise<FitAnswer>;
type Sources = Pick<HubSnapshot, "clock" | "cluster" | "bindingOf" | "worksOf">;

const MAX_ANSWERS = 20_000;
/** One round for each affinity group that is tried, and for each race that is lost to another plan. */
const MAX_ROUNDS = 8;
/** A message over 4 MiB would break the stream. These bound a question's unit, and what it says was just placed. */
const MAX_UNIT_SIZE = 64 * 2 ** 10;
const MAX_SIZE_AHEAD = 512 * 2 ** 10;
const MAX_WORDS_LENGTH = 300;
const SILENT = "the agent gave no answer in time";

const asked = new Counter({
  name: "towline_estimates_total",
  help: "Questions to agents about what fits, by result (answered or failed).",
  labelNames: ["result"],
});
for (const result of ["answered", "failed"]) asked.inc({ result }, 0);

interface Count extends FitAnswer {
  /** The last arrival that the question told of. */
  readonly upTo: number;
}

interface Answer {
  /** Text says why the agent gave no count. */
  readonly result: Count | string;
  /** Where it gave none, the one that it gave last. */
  readonly earlier?: Count | undefined;
  readonly atMs: number;
  readonly summary: string;
}

/**
 * The count that still says something of a cluster that cannot be asked. An agent that goes on reporting new sums but no
 * longer counts, such as one that has lost a right, outdates it.
 */
function lastCount(answer: Answer | undefined, summary: string): Count | undefined {
  if (typeof answer?.result === "object") return answer.result;
  return answer?.summary === summary ? answer.earlier : undefined;
}

/** The estimates that one template's plan reads, over the rounds that it takes. */
export class Inquiry {
  readonly startedMs = Date.now();
  /** What the last plan read, and what it lacked, by cluster. Overrides can give each cluster another unit. */
  readonly read = new Map<string, Estimate & { readonly unit: Unit }>();
  readonly lacking = new Map<string, Unit>();
  rounds = 0;
  readonly identity: string;
  /** Whether to ask also where the count decides nothing, as `explain` does. */
  readonly asksAlways: boolean;

  constructor(identity: string, asksAlways = false) {
    this.identity = identity;
    this.asksAlways = asksAlways;
  }
}

const summaryOf = (cluster: Cluster | undefined): string => JSON.stringify(cluster?.status?.resourceSummary ?? {});

function shareIn(targets: readonly TargetCluster[] | undefined, cluster: string, isWhole: boolean): number {
  const target = targets?.find(({ name }) => name === cluster);
  return isWhole ? Number(target !== undefined) : (target?.replicas ?? 0);
}

/** The agents' recent answers about what fits, less what the hub has placed since. */
export class Estimates implements EstimateSource {
  /** Set once the hub can reach agents. */
  askAgent: AskAgent | undefined;
  readonly #hub: Sources;
  readonly #answers = lruCache<Answer>(MAX_ANSWERS);
  readonly #asking = new Map<string, Promise<void>>();
  /** When each cluster last let a question time out. */
  readonly #silentMs = lruCache<number>(MAX_ANSWERS);
  readonly #arrivals = new Arrivals();
  #inquiry: Inquiry | undefined;

  constructor(hub: Sources) {
    this.#hub = hub;
  }

  /** Makes a plan. It is final unless the inquiry is then `lacking` something. */
  during<T>(inquiry: Inquiry, plan: () => T): T {
    inquiry.read.clear();
    inquiry.lacking.clear();
    this.#inquiry = inquiry;
    try {
      return plan();
    } finally {
      this.#inquiry = undefined;
    }
  }

  /** Asks for what the last plan lacked. It never rejects, and one slow agent holds it up for a bounded time. */
  async gather(inquiry: Inquiry): Promise<void> {
    inquiry.rounds++;
    await Promise.all(Array.from(inquiry.lacking, ([cluster, unit]) => this.#askOnce(cluster, unit)));
  }

  /** Plans, asks and plans again until nothing is lacking. */
  async settle<T>(inquiry: Inquiry, plan: () => T): Promise<T> {
    for (; ; await this.gather(inquiry)) {
      const result = this.during(inquiry, plan);
      if (inquiry.lacking.size === 0) return result;
    }
  }

  /** Counts what a plan adds to each cluster. Call it before anything is awaited, so that the next plan sees it. */
  reserve({ identity, read }: Inquiry, targets: readonly TargetCluster[] | undefined): void {
    if (read.size === 0) return;
    const [before, works] = [this.#hub.bindingOf(identity)?.spec.clusters, this.#hub.worksOf(identity)];
    for (const { name } of targets ?? []) {
      const unit = read.get(name)?.unit;
      if (!unit) continue;
      const [from, to] = [shareIn(before, name, unit.isWhole), shareIn(targets, name, unit.isWhole)];
      const generation = works.get(name)?.metadata.generation ?? 0;
      const summary = summaryOf(this.#hub.cluster(name));
      if (to > from) this.#arrivals.add(name, { identity, unit, from, to, generation, summary });
    }
  }

  /** Gives back the room of a template that has gone. */
  release(identity: string): void {
    this.#arrivals.trim(identity, () => 0);
  }

  estimate(cluster: Cluster, need: Need): Estimate | undefined {
    const inquiry = this.#inquiry;
    if (!inquiry || !(need.decides || inquiry.asksAlways)) return undefined;
    const unit = need.unit();
    if (inquiry.read.size === 0 && !inquiry.asksAlways) {
      // An earlier plan of this template may have reserved room, and then failed to write its binding.
      const stored = this.#hub.bindingOf(inquiry.identity)?.spec.clusters;
      this.#arrivals.trim(inquiry.identity, (name) => shareIn(stored, name, unit.isWhole));
    }
    const { estimate, isWorthAsking } = this.#judge(cluster, unit, need.wanted, inquiry);
    if (isWorthAsking && inquiry.rounds < MAX_ROUNDS) inquiry.lacking.set(cluster.metadata.name, unit);
    inquiry.read.set(cluster.metadata.name, { ...estimate, unit });
    return estimate;
  }

  #judge(
    cluster: Cluster,
    unit: Unit,
    wanted: number,
    inquiry: Inquiry,
  ): { estimate: Estimate; isWorthAsking?: boolean } {
    const { name } = cluster.metadata;
    const summary = summaryOf(cluster);
    const answer = this.#answers.get(`${name} ${unit.key}`);
    const arrivedSince = ({ upTo }: Count): Arrival[] => this.#arrivals.in(name).filter(({ number }) => number > upTo);
    const leftOf = (count: Count): Estimate => {
      const costs = arrivedSince(count).map((each) => (each.to - each.from) * displacement(unit, each.unit));
      return {
        fits: Math.max(
          0,
          costs.reduce((left, cost) => left - cost, count.fits),
        ),
        ranOut: count.ranOut,
      };
    };
    const bySum = (fallback: string): Estimate => {
      // Sums that have not changed since an arrival do not hold its pods, whatever its status says.
      const unsummed = (each: Arrival): number =>
        each.summary === summary ? each.to - each.from : this.#outstanding(name, each);
      const taken = totalOf(podsOf(this.#arrivals.in(name), unsummed));
      const summed = fitInSum(cluster, totalOf(unit.sets), taken);
      // A cluster gains no room by falling silent, or each workload that waits for room would go there.
      const count = lastCount(answer, summary);
      const left = count && leftOf(count);
      return left && left.fits < summed.fits ? { ...left, fallback, isLastCount: true } : { ...summed, fallback };
    };
    if (!this.askAgent || !isReady(cluster)) return { estimate: bySum("it is not Ready") };
    if (unit.size > MAX_UNIT_SIZE) return { estimate: bySum("the workload's affinity and tolerations are too long") };
    if (Date.now() < (this.#silentMs.get(name) ?? -Infinity) + ESTIMATES.silenceMs) return { estimate: bySum(SILENT) };

    const isRecent = answer && answer.atMs > inquiry.startedMs - ESTIMATES.freshMs;
    if (!isRecent || (inquiry.rounds === 0 && answer.summary !== summary))
      return { estimate: bySum("too many other clusters were tried first"), isWorthAsking: true };
    if (typeof answer.result === "string") return { estimate: bySum(answer.result) };

    const estimate = leftOf(answer.result);
    // Pods of another shape are counted at their worst. Where that may decide, the agent counts them node by node.
    const isWorthAsking =
      estimate.fits < Math.min(wanted, answer.result.fits) &&
      arrivedSince(answer.result).some((each) => each.unit.key !== unit.key);
    return { estimate, isWorthAsking };
  }

  #outstanding(cluster: string, arrival: Arrival): number {
    return outstanding(arrival, this.#hub.worksOf(arrival.identity).get(cluster));
  }

  /** Plans that lack the same estimate share one question. */
  #askOnce(cluster: string, unit: Unit): Promise<void> {
    const key = `${cluster} ${unit.key}`;
    const asking =
      this.#asking.get(key) ??
      this.#ask(cluster, unit).then((answer) => {
        const hasFailed = typeof answer.result === "string";
        asked.inc({ result: hasFailed ? "failed" : "answered" });
        const earlier = hasFailed ? lastCount(this.#answers.get(key), answer.summary) : undefined;
        this.#answers.set(key, { ...answer, earlier });
        this.#asking.delete(key);
      });
    this.#asking.set(key, asking);
    return asking;
  }

  async #ask(cluster: string, unit: Unit): Promise<Answer> {
    const [upTo, summary] = [this.#arrivals.lastNumber, summaryOf(this.#hub.cluster(cluster))];
    const told = newestWithin(this.#arrivals.in(cluster), MAX_SIZE_AHEAD);
    const question = { unit: [...unit.sets], justPlaced: podsOf(told, (each) => this.#outstanding(cluster, each)) };
    const timeout = AbortSignal.timeout(ESTIMATES.timeoutMs);
    for (; ; await pause(ESTIMATES.redialPollMs, timeout)) {
      try {
        const { fits, ranOut } = await (this.askAgent as AskAgent)(cluster, question, timeout);
        return { summary, atMs: Date.now(), result: { fits, ranOut: truncate(ranOut, MAX_WORDS_LENGTH), upTo } };
      } catch (error) {
        // Agents are still dialling a hub that has just started, and the sum could misplace a workload for good.
        const isStarting = Date.now() < (this.#hub.clock().leadingSinceMs ?? 0) + ESTIMATES.timeoutMs;
        if (timeout.aborted) this.#silentMs.set(cluster, Date.now());
        else if (isStarting) continue;
        const result = timeout.aborted ? SILENT : truncate(messageOf(error), MAX_WORDS_LENGTH);
        return { summary, atMs: Date.now(), result };
      }
    }
  }
}
