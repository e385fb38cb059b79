import { isRetentionRecord } from "../../../kube/api/retain.ts";
import { asksToBeKept, helmReleaseOf } from "../../../kube/kinds/helm.ts";
import { describe } from "../../../kube/meta/objects.ts";
import { toLive } from "../../observe/live.ts";
import type { Progress, StoredWork } from "../../store/record.ts";
import { SUPERSEDED_HOOK_MS } from "../../timings.ts";
import { findOwner, lookUp, type MemberContext, resourceOf } from "../context.ts";
import { decide } from "../decide.ts";
import { type LabelledFailure, waitingFor } from "../failure.ts";
import { begin } from "./progress.ts";
import type { Reading } from "./reading.ts";

/** So many of a Bundle's objects, workloads first, are looked for to learn whether it runs already. */
const MAX_SAMPLED = 20;

/** Whether the member runs the software already. Another's Helm release is a failure, as our hooks would act on it. */
async function findRelease(
  member: MemberContext,
  work: StoredWork,
  { parts }: Reading,
): Promise<boolean | LabelledFailure> {
  const sample = parts
    .filter(({ phase, isData }) => phase !== "definitions" && !isData)
    .sort((a, b) => Number(b.phase === "workloads") - Number(a.phase === "workloads"))
    .slice(0, MAX_SAMPLED);
  for (const { wanted, label } of sample) {
    const object = wanted && (await member.client.get(wanted.resource, wanted.ref));
    if (!object) continue;
    const live = toLive(object, wanted.rules);
    // What an uninstall leaves behind is no sign of life.
    if (isRetentionRecord(live.workName) || asksToBeKept(object) || wanted.rules.isAutomatic?.(object.metadata))
      continue;
    const step = decide({ work, wanted, live, owner: findOwner(member, wanted.identity, live), confirmed: true });
    if (step.action !== "refuse") return true;
    if (helmReleaseOf(object) || step.reason === "OwnedByAnotherWork")
      return { about: label, reason: step.reason, message: step.message, retry: true };
  }
  return false;
}

/** A migration that is under way is let finish. A hook whose pod cannot start must not keep its own fix waiting. */
async function awaitEarlierHook(member: MemberContext, { running }: Progress): Promise<LabelledFailure | undefined> {
  const resource = running && resourceOf(member, running);
  if (!resource || Date.now() >= running.sinceMs + SUPERSEDED_HOOK_MS) return undefined;
  const live = await lookUp(member, resource, running);
  if (live?.metadata.uid !== running.uid || live.health !== "Healthy") return undefined;
  if (member.interpreter.rulesOf(resource).hookOutcome?.(live.status)) return undefined;
  const failure = waitingFor("WaitingForHook", "it still runs for the last revision");
  return { ...failure, about: `the hook ${describe(running)}`, notBeforeMs: running.sinceMs + SUPERSEDED_HOOK_MS };
}

/** The start of a revision that the Work has not been at, or why that has to wait. */
export async function startRevision(
  member: MemberContext,
  work: StoredWork,
  reading: Reading,
): Promise<Progress | LabelledFailure> {
  const { progress } = work;
  const found = progress
    ? await awaitEarlierHook(member, progress)
    : reading.hooks.length > 0 && (await findRelease(member, work, reading));
  return typeof found === "object" ? found : begin(progress, reading.revision, found === true);
}
