import { Counter } from "prom-client";
import { type DeletePolicy, HOOK_EVENTS, type HookEvent } from "../../../kube/kinds/helm.ts";
import { dig, type JsonObject } from "../../../kube/meta/json.ts";
import { describe } from "../../../kube/meta/objects.ts";
import type { Live } from "../../observe/live.ts";
import type { Progress, StoredWork } from "../../store/record.ts";
import { writerOf } from "../account.ts";
import { findOwner, lookUp, type MemberContext } from "../context.ts";
import { decide } from "../decide.ts";
import { type Failure, failureOf, type LabelledFailure, waitingFor } from "../failure.ts";
import type { Inventory, Objects } from "../objects.ts";
import type { Wanted } from "../wanted.ts";
import { advance, isDeletedAt, runMark } from "./progress.ts";
import type { HookPart } from "./reading.ts";

const runs = new Counter({
  name: "towline_hooks_total",
  help: "Helm hooks that have ended, by event and result (succeeded or failed).",
  labelNames: ["event", "result"],
});
// `rate` cannot see the first increase of a series that did not exist before it.
for (const event of HOOK_EVENTS) for (const result of ["succeeded", "failed"]) runs.inc({ event, result }, 0);

export interface HookContext {
  readonly member: MemberContext;
  readonly objects: Objects;
  readonly work: StoredWork;
  readonly inventory: Inventory;
}

type Step =
  | { readonly state: "succeeded" | "unrecorded" }
  | { readonly state: "failed"; readonly cause: string }
  | { readonly state: "running"; readonly uid: string }
  /** It has not started, and is tried again. */
  | { readonly state: "blocked"; readonly failure: Failure };

/** The hook as it is made for one run. Its cluster must not remove it before its outcome is stored. */
function forRun(wanted: Wanted, mark: string): Wanted {
  const { manifest, rules } = wanted;
  if (rules.expiryField) delete (manifest.spec as JsonObject | undefined)?.[rules.expiryField];
  return { ...wanted, manifest, hash: mark };
}

function isOfRun({ member, work }: HookContext, { identity }: Wanted, live: Live, mark: string): boolean {
  return live.revision?.hash === mark && findOwner(member, identity, live)?.name === work.name;
}

function judge({ rules }: Wanted, { metadata, status }: Live): Step {
  const outcome = rules.hookOutcome ? rules.hookOutcome(status) : { failure: undefined };
  if (!outcome) return { state: "running", uid: metadata.uid ?? "" };
  return outcome.failure === undefined ? { state: "succeeded" } : { state: "failed", cause: outcome.failure };
}

/** Takes one hook as far as it goes without waiting. */
async function step(context: HookContext, part: HookPart, progress: Progress): Promise<Step> {
  if (!part.wanted) return { state: "blocked", failure: part.failure };
  const { member, objects, work, inventory } = context;
  const { resource, ref, identity, rules } = part.wanted;
  const mark = runMark(progress);
  const live = await lookUp(member, resource, ref);
  if (progress.running) {
    const isThere = live?.metadata.uid === progress.running.uid;
    return isThere ? judge(part.wanted, live) : { state: "failed", cause: "it was deleted before it finished" };
  }
  if (live && isOfRun(context, part.wanted, live, mark)) return judge(part.wanted, live);

  const wanted = forRun(part.wanted, mark);
  if (live) {
    const { action } = decide({ work, wanted, live, owner: findOwner(member, identity, live), confirmed: true });
    const isInTheWay = action !== "refuse" && isDeletedAt("before-hook-creation", part.hook, rules);
    if (isInTheWay) await writerOf(member.client, wanted).delete(resource, live.metadata);
    if (isInTheWay || live.metadata.deletionTimestamp) {
      const failure = waitingFor("WaitingForHook", "the object of its last run is being deleted");
      return { state: "blocked", failure: { ...failure, retry: true, transient: true } };
    }
  } else inventory.set(identity, ref);
  const made = await objects.apply(work, wanted, inventory, false);
  if (made.unrecorded) return { state: "unrecorded" };
  const isMade = made.live?.revision?.hash === mark;
  if (made.failure && !isMade) return { state: "blocked", failure: made.failure };
  return made.live ? judge(wanted, made.live) : { state: "succeeded" };
}

/** Deletes the objects that ask for it, last first, and gives the others their expiry back. */
async function cleanUp(context: HookContext, hooks: readonly HookPart[], progress: Progress): Promise<void> {
  const { member } = context;
  for (const [at, { wanted, hook }] of [...hooks.slice(0, progress.succeeded + 1).entries()].reverse()) {
    const live = wanted && (await lookUp(member, wanted.resource, wanted.ref));
    if (!live || !isOfRun(context, wanted, live, runMark(progress))) continue;
    const { resource, rules, ref } = wanted;
    const moment: DeletePolicy = at < progress.succeeded ? "hook-succeeded" : "hook-failed";
    const field = rules.expiryField;
    const expiry = field && dig(wanted.manifest, "spec", field);
    const client = writerOf(member.client, wanted);
    if (isDeletedAt(moment, hook, rules)) await client.delete(resource, live.metadata);
    else if (field && expiry !== undefined)
      await client.patch(resource, ref, { metadata: { uid: live.metadata.uid }, spec: { [field]: expiry } });
  }
}

const labelOf = (event: HookEvent, { wanted, label }: HookPart): string =>
  `the ${event} hook ${wanted ? describe(wanted.ref) : `in ${label}`}`;

/** What a failed hook goes on saying until the next revision. */
export function failureIn({ failure }: Progress): LabelledFailure | undefined {
  if (!failure) return undefined;
  const message = `it failed (${failure.cause}), and runs again with the next revision`;
  return { about: failure.about, reason: "HookFailed", message, retry: false };
}

/**
 * Runs the hooks of one event in turn, and stores how far they are. It never waits: a running hook's next watch event
 * brings the next pass. Resolves with what stands in the way, or with undefined once the stage is passed.
 */
export async function runHooks(
  context: HookContext,
  event: HookEvent,
  hooks: readonly HookPart[],
  from: Progress,
): Promise<LabelledFailure | "unrecorded" | undefined> {
  const { member, work } = context;
  const { store, log } = member;
  if (from.isCleanedUp) return failureIn(from);
  let progress = from;
  let about = `the ${event} hooks`;
  try {
    if (!store.requireRecorded(work.name)) return "unrecorded";
    for (const part of progress.failure ? [] : hooks.slice(progress.succeeded)) {
      about = labelOf(event, part);
      const result = await step(context, part, progress);
      if (result.state === "unrecorded") return "unrecorded";
      if (result.state === "blocked") return { ...result.failure, about };
      if (result.state === "running") {
        const running = part.wanted && { ...part.wanted.ref, uid: result.uid, sinceMs: Date.now() };
        if (!progress.running) progress = { ...progress, running };
        return { ...waitingFor("WaitingForHook", "it has not finished yet"), about };
      }
      runs.inc({ event, result: result.state });
      log.info({ work: work.name, hook: about, result: result.state }, "a hook has ended");
      progress = { ...progress, running: undefined };
      if (result.state === "failed") {
        const podCauses = part.wanted && (await member.causes?.causesOf(part.wanted.ref));
        progress = { ...progress, failure: { about, cause: result.cause }, ...(podCauses?.length && { podCauses }) };
        break;
      }
      progress = { ...progress, succeeded: progress.succeeded + 1 };
    }
    // Until the outcome is stored, the objects are the only proof that the hooks have run.
    store.setProgress(work.name, progress);
    if (!store.requireRecorded(work.name)) return "unrecorded";
    await cleanUp(context, hooks, progress);
    progress = progress.failure ? { ...progress, isCleanedUp: true } : advance(progress);
    return failureIn(progress);
  } catch (error) {
    return { ...failureOf(error), about, retry: true };
  } finally {
    store.setProgress(work.name, progress);
  }
}
