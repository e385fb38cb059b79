import type { RolloutStatus, StageStatus } from "../../../kube/api/rollout.ts";
import { named } from "../model.ts";
import { type Facts, type Standing, straysOf } from "./model.ts";
import { gatesOf, type Stage } from "./stages.ts";

/** Why a rollout goes no further for now. */
export interface Halt extends Pick<RolloutStatus, "phase" | "message" | "blockedBy" | "waitingSince"> {
  readonly stage: string;
  /** When the deadline passes, unless the stage is healthy by then. */
  readonly deadlineMs?: number;
  /** With a deadline: what the stage waits for, as in "east to be healthy". */
  readonly awaited?: string;
  readonly soakEndsMs?: number;
}

/** One pass over the stages of a rollout under way. It changes its own copy of the progress, and nothing else. */
export class Walk {
  readonly #before: RolloutStatus;
  readonly #facts: Facts;
  readonly #now: string;
  readonly #revisions: Map<string, number>;
  readonly #touched: Set<string>;
  readonly #strays: Map<string, string>;
  readonly #progress = new Map<string, Pick<StageStatus, "state" | "healthySince" | "relapsed">>();
  #waitingSince: string | undefined;

  constructor(before: RolloutStatus, revisions: ReadonlyMap<string, number>, facts: Facts) {
    this.#before = before;
    this.#facts = facts;
    this.#now = new Date(facts.clock.nowMs).toISOString();
    this.#waitingSince = before.waitingSince;
    this.#touched = new Set(before.clusters?.flatMap(({ name, touched }) => (touched ? name : [])));
    this.#strays = straysOf(before, facts.stages);
    for (const { name, state, healthySince, relapsed } of before.stages ?? []) {
      this.#progress.set(name, { state, healthySince, relapsed });
    }
    const { revision } = facts;
    this.#revisions = new Map(
      Array.from(revisions, ([cluster, on]) => [
        cluster,
        on === revision || facts.isSame(cluster, on, revision) ? revision : on,
      ]),
    );
  }

  /** Undefined once every stage has passed. */
  run(): Halt | undefined {
    for (const stage of this.#facts.stages) {
      const halt = this.#step(stage);
      if (halt) return halt;
      this.#progress.set(stage.name, { state: "Passed" });
      for (const cluster of this.#straysFrom(stage)) this.#strays.delete(cluster);
      for (const cluster of stage.clusters) this.#admit(cluster);
    }
    return undefined;
  }

  get progress(): Pick<RolloutStatus, "stages" | "clusters"> {
    return {
      stages: this.#facts.stages.map(({ name, clusters }) => {
        const updated = clusters.filter((cluster) => this.#isUpdated(cluster));
        const healthy = updated.filter((cluster) => this.#standing(cluster) === "healthy").length;
        return {
          name,
          state: "Waiting",
          ...this.#progress.get(name),
          clusters: [...clusters],
          updated: updated.length,
          healthy,
        };
      }),
      clusters: Array.from(new Set([...this.#revisions.keys(), ...this.#strays.keys()]), (name) => ({
        name,
        revision: this.#revisions.get(name) ?? this.#facts.revision,
        leftStage: this.#strays.get(name),
        touched: this.#touched.has(name) || undefined,
      })),
    };
  }

  #step(stage: Stage): Halt | undefined {
    const { revision, controls, isSame } = this.#facts;
    const { name } = stage;
    const affected = [...stage.clusters, ...this.#straysFrom(stage)].filter(
      (each) =>
        this.#touched.has(each) || !this.#isUpdated(each) || !isSame(each, this.#before.stableRevision, revision),
    );
    if (this.#isBarred(stage)) {
      this.#progress.set(name, { state: "Waiting" });
      return (
        this.#paused(name) ?? { stage: name, phase: "AwaitingApproval", message: `Stage ${name} waits for approval.` }
      );
    }
    if (affected.length === 0) return undefined;
    const watched = affected.filter((cluster) => !controls.skipped?.includes(cluster));
    const { state = "Waiting" } = this.#progress.get(name) ?? {};

    if (state === "Passed") {
      // What an earlier stage learns late still stops the later ones.
      const sick = watched.filter((cluster) => this.#isUpdated(cluster) && this.#standing(cluster) === "unhealthy");
      const isComplete = stage.clusters.every((cluster) => this.#isUpdated(cluster));
      const gone = watched.filter((cluster) => this.#hasLeft(cluster));
      const isDoubted = sick.length + gone.length > 0;
      if (!isDoubted && isComplete) return undefined;
      return this.#paused(name) ?? (isDoubted ? this.#waitFor(name, sick, gone) : undefined);
    }
    const paused = this.#paused(name);
    if (paused) return paused;
    if (state === "Waiting") {
      this.#progress.set(name, { state: "Running" });
      this.#waitingSince = undefined;
    }
    return this.#drive(stage, watched);
  }

  /** Whether a cluster in or behind the stage has yet to change, and may not. The stage itself may be empty. */
  #isBarred({ name, isManual }: Stage): boolean {
    if (!isManual || this.#facts.controls.approved?.includes(name)) return false;
    return gatesOf(this.#facts.stages)
      .entries()
      .some(([cluster, gate]) => gate === name && !this.#isUpdated(cluster));
  }

  #drive(stage: Stage, watched: readonly string[]): Halt | undefined {
    const { name, maxConcurrent, soakMs } = stage;
    const isDone = (cluster: string): boolean => this.#isUpdated(cluster) && this.#standing(cluster) === "healthy";
    const isAway = (cluster: string): boolean => this.#standing(cluster) === "away";
    let room = maxConcurrent - watched.filter((cluster) => this.#isUpdated(cluster) && !isDone(cluster)).length;
    for (const cluster of watched) {
      if (room <= 0 || this.#isUpdated(cluster) || isAway(cluster)) continue;
      this.#admit(cluster);
      this.#waitingSince = undefined;
      if (!isDone(cluster)) room--;
    }

    const open = watched.filter((cluster) => !isDone(cluster));
    const { healthySince, relapsed } = this.#progress.get(name) ?? {};
    if (open.length > 0) {
      this.#progress.set(name, { state: "Running", relapsed: relapsed || Boolean(healthySince) || undefined });
      const changing = open.filter((cluster) => this.#isUpdated(cluster) && !isAway(cluster));
      return this.#waitFor(name, changing, open.filter(isAway));
    }
    const since = healthySince ?? this.#now;
    const soakEndsMs = soakMs > 0 ? this.#after(since, soakMs) : 0;
    if (this.#facts.clock.nowMs >= soakEndsMs) {
      this.#waitingSince = undefined;
      return undefined;
    }
    this.#progress.set(name, { state: "Running", healthySince: since, relapsed });
    // The first relapse gets a whole deadline. Later ones share it, so that a crash loop cannot go on for ever.
    const waitingSince = relapsed ? this.#waitingSince : undefined;
    const message = `Stage ${name} is healthy, and soaks for ${soakMs / 1000} s.`;
    return { stage: name, phase: "Soaking", message, waitingSince, soakEndsMs };
  }

  /** The deadline runs only while a cluster that can answer has yet to turn healthy. */
  #waitFor(stage: string, changing: readonly string[], away: readonly string[]): Halt {
    const blockedBy = away.length > 0 ? [...away] : undefined;
    const why = (cluster: string): string =>
      this.#hasLeft(cluster)
        ? "left before the stage passed"
        : (this.#facts.whyAway?.(cluster) ?? "not Ready, or suspended");
    const absent = Array.from(Map.groupBy(away, why), ([cause, names]) => `${named(names)} (${cause})`).join(" and ");
    if (changing.length === 0)
      return { stage, phase: "Blocked", message: `Stage ${stage} is blocked by ${absent}.`, blockedBy };
    const waitingSince = this.#waitingSince ?? this.#now;
    const awaited = `${named(changing)} to be healthy${blockedBy ? `, and for ${absent}` : ""}`;
    return {
      stage,
      phase: "Progressing",
      message: `Stage ${stage} waits for ${awaited}.`,
      awaited,
      blockedBy,
      waitingSince,
      deadlineMs: this.#after(waitingSince, (this.#facts.terms.progressDeadlineSeconds ?? 600) * 1000),
    };
  }

  #paused(stage: string): Halt | undefined {
    if (this.#before.expired) return { stage, phase: "Paused", message: this.#before.message };
    return this.#facts.controls.paused
      ? { stage, phase: "Paused", message: `Paused on request, at stage ${stage}.` }
      : undefined;
  }

  /** A wait that began under an earlier leader ends only once agents have had time to say how things stand now. */
  #after(since: string, ms: number): number {
    const { leadingSinceMs = 0, judgingFromMs } = this.#facts.clock;
    const sinceMs = Date.parse(since);
    return Math.max(sinceMs + ms, sinceMs < leadingSinceMs ? judgingFromMs : 0);
  }

  #admit(cluster: string): void {
    if (!this.#isUpdated(cluster)) this.#touched.add(cluster);
    this.#revisions.set(cluster, this.#facts.revision);
  }

  #straysFrom({ name }: Stage): string[] {
    return [...this.#strays].flatMap(([cluster, stage]) => (stage === name ? cluster : []));
  }

  /** Whether a stray is no longer among the workload's clusters at all, so that it can prove nothing. */
  #hasLeft(cluster: string): boolean {
    return !this.#revisions.has(cluster);
  }

  #isUpdated(cluster: string): boolean {
    return this.#hasLeft(cluster) || this.#revisions.get(cluster) === this.#facts.revision;
  }

  #standing(cluster: string): Standing {
    return this.#hasLeft(cluster) ? "away" : this.#facts.standing(cluster, this.#facts.revision);
  }
}
