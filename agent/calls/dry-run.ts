import { MAX_DRY_RUN_BYTES } from "../../kube/api/calls.ts";
import { ApiError, causeOf, hasStatus, isRejection, messageOf, truncate } from "../../kube/meta/errors.ts";
import { type Manifest, mayBeCustom } from "../../kube/meta/objects.ts";
import type { DryRunAnswer, DryRunQuestion } from "../../proto/towline/v1/agent.ts";
import { writerOf } from "../apply/account.ts";
import type { MemberContext } from "../apply/context.ts";
import { findOwner } from "../apply/context.ts";
import { decide, takeoverFor } from "../apply/decide.ts";
import { endedRun } from "../apply/expired-jobs.ts";
import { failureOf } from "../apply/failure.ts";
import { isImmutable } from "../apply/refusals.ts";
import { checkReplaceable } from "../apply/replace.ts";
import { resolve } from "../apply/resolve.ts";
import { type Wanted, withTracking } from "../apply/wanted.ts";
import { createObject, updateObject } from "../apply/write.ts";
import { toLive } from "../observe/live.ts";
import type { StoredWork } from "../store/record.ts";
import { entryFor, specOf } from "../store/record.ts";
import { shown } from "./shown.ts";

interface Outcome {
  readonly before?: Manifest | undefined;
  readonly after?: Manifest | undefined;
  readonly refusal?: string;
  readonly adopts?: boolean;
}

/** An object can change between our reading it and the dry run. */
const MAX_ATTEMPTS = 3;
const MAX_REFUSAL_LENGTH = 4_000;
/** Stands in for the UID of a Work that the hub has yet to make. */
const NO_UID = "00000000-0000-0000-0000-000000000000";

/** The Work as we would hold it, had the hub sent it. */
function supposed({ store }: MemberContext, { workName: name, specJson, overwrite }: DryRunQuestion): StoredWork {
  const { uid = NO_UID, generation = 0, inventory = [] } = store.get(name) ?? {};
  const state = { hash: "", deleting: false, unjoining: false };
  return { name, uid, generation: generation + 1, specJson, overwrite, inventory, ...state };
}

/** Decides and writes as the Converger does, through a client that stores nothing. */
async function applyDryRun(
  member: MemberContext,
  work: StoredWork,
  wanted: Wanted,
  before: Manifest | undefined,
  suspended: boolean,
): Promise<Outcome> {
  const { resource, rules, identity } = wanted;
  const live = before && toLive(before, rules);
  const owner = findOwner(member, identity, live);
  const step = decide({ work, wanted, live, owner, confirmed: true });
  const ours = owner?.name === work.name ? before : undefined;
  if (step.action === "refuse") return { before: ours, refusal: step.message };
  const hasEnded = !live && endedRun(wanted, entryFor(work, identity)?.run, undefined);
  if (step.action === "none" || step.action === "shared" || hasEnded) return { before, after: before };
  if (suspended) return { before: ours, after: ours };

  const manifest = await withTracking(member, work, wanted, live);
  const client = writerOf(member.client, wanted);
  const target = { client: client.dryRun(), resource, rules, isDryRun: true };
  const replace = async (error: unknown): Promise<Manifest> => {
    if (!isImmutable(error)) throw error;
    return (await checkReplaceable({ client, resource, rules }, manifest, live?.metadata.uid, error)).manifest;
  };
  const after = live
    ? await updateObject(target, manifest, live.metadata.uid, takeoverFor(work, wanted, live, step.action)).catch(
        replace,
      )
    : await createObject(target, manifest);
  return { before, after, adopts: step.action === "adopt" };
}

async function tryOut(member: MemberContext, work: StoredWork, wanted: Wanted, suspended: boolean): Promise<Outcome> {
  for (let attempt = 1; ; attempt++) {
    let before: Manifest | undefined;
    try {
      // The answer shows the object, so the account has to be allowed to read it.
      before = await writerOf(member.client, wanted).get(wanted.resource, wanted.ref);
      return await applyDryRun(member, work, wanted, before, suspended);
    } catch (error) {
      if (failureOf(error).reason === "Conflict" && attempt < MAX_ATTEMPTS) continue;
      // Its Namespace may come with the same change.
      if (hasStatus(error, 404) && causeOf(error, ApiError)?.subject.kind === "namespaces") {
        return { after: wanted.manifest };
      }
      const message = messageOf(error);
      const status = causeOf(error, ApiError)?.status ?? 500;
      if (isRejection(error) || (status < 500 && ![401, 409, 429].includes(status)))
        return { before, refusal: message };
      throw new Error(message);
    }
  }
}

async function outcomeOf(member: MemberContext, work: StoredWork): Promise<Outcome> {
  const spec = specOf(work);
  const [item, ...more] = resolve(spec, member);
  if (!item || more.length > 0) throw new Error("a dry run takes exactly one manifest");
  if (item.wanted) return tryOut(member, work, item.wanted, spec.suspendDispatching ?? false);
  // Its CRD may come with the same change.
  const manifest = item.raw as Manifest;
  const awaitsCrd = item.failure.reason === "UnknownKind" && mayBeCustom(manifest);
  return awaitsCrd ? { after: manifest } : { refusal: item.failure.message };
}

/** What a Work with one manifest would do here. It throws where the API server gives no verdict. */
export async function dryRun(member: MemberContext, question: DryRunQuestion): Promise<DryRunAnswer> {
  const { before, after, refusal = "", adopts = false } = await outcomeOf(member, supposed(member, question));
  const objects = shown(member.interpreter, before, after);
  if (Buffer.byteLength(objects.beforeJson + objects.afterJson) > MAX_DRY_RUN_BYTES) {
    throw new Error("the object is too large to show");
  }
  return { ...objects, adopts, refusal: truncate(refusal, MAX_REFUSAL_LENGTH) };
}
