import { type Rollout, type RolloutStatus, rolledIdentity, rolloutsIn } from "../../../kube/api/rollout.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { hasStatus } from "../../../kube/meta/errors.ts";
import { parseJson } from "../../../kube/meta/json.ts";
import { identityOf, type ObjectName } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import type { ObjectRef } from "../../index.ts";
import { timedOut } from "../conventions.ts";
import { titleOf } from "../text.ts";
import { currentControls, patchFor, type Steer } from "./controls.ts";

export type StartedRollout = Rollout & { readonly status: RolloutStatus };

type Known = { readonly metadata: ObjectName };

const ATTEMPTS = 10;
const POLL_MS = 200;
const HANDLING_MS = 15_000;

export function noRollout(ref: ObjectRef): Error {
  const kind = ref.namespace ? "RolloutPolicy" : "ClusterRolloutPolicy";
  return new Error(`${titleOf(ref)} has no rollout: it is not placed, or no ${kind} selects it`);
}

/** The record of a workload's rollouts, once it has a status. `known`, from an earlier call, spares a list. */
export async function findRollout(
  kube: KubeClient,
  ref: ObjectRef,
  known?: Known,
): Promise<StartedRollout | undefined> {
  const records = rolloutsIn(ref.namespace);
  const isIt = (each: Rollout | undefined): each is StartedRollout =>
    each?.status !== undefined && rolledIdentity(each) === identityOf(ref);
  const again = known && (await kube.get(records, known.metadata));
  return isIt(again) ? again : (await kube.list(records, { namespace: ref.namespace || undefined })).find(isIt);
}

export async function getRollout(kube: KubeClient, ref: ObjectRef, known?: Known): Promise<StartedRollout> {
  const rollout = await findRollout(kube, ref, known);
  if (!rollout) throw noRollout(ref);
  return rollout;
}

/** The name that the API server knows the caller by. An approval must carry it. */
export async function whoAmI(kube: KubeClient): Promise<string> {
  const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
  const answer = await kube.text({ method: "POST", path: `/apis/${body.apiVersion}/selfsubjectreviews`, body });
  return parseJson<{ status: { userInfo: { username: string } } }>(answer).status.userInfo.username;
}

function overtaken(ref: ObjectRef, { status }: StartedRollout): Error {
  return new Error(`${titleOf(ref)} has just changed to revision ${status.revision}, so nothing was done`);
}

async function untilHandled(kube: KubeClient, ref: ObjectRef, asked: StartedRollout): Promise<void> {
  for (const deadline = Date.now() + HANDLING_MS; Date.now() < deadline; ) {
    await pause(POLL_MS, kube.signal);
    const now = await getRollout(kube, ref, asked);
    if (now.status.handled === asked.spec.request?.id) return;
    if (now.status.revision !== asked.status.revision) throw overtaken(ref, now);
  }
  throw timedOut("timed out waiting for the hub; the request is stored, and it will act on it");
}

/** Changes the controls by compare-and-swap, and waits for the hub to act on a request. Resolves to what was done. */
export async function steerRollout(kube: KubeClient, ref: ObjectRef, steer: Steer): Promise<string> {
  const first = await getRollout(kube, ref);
  for (let attempt = 1, rollout = first; ; attempt++) {
    const { metadata, spec, status } = rollout;
    const controls = currentControls(spec, status);
    const { change, done } = steer(status, controls);
    const next = { ...controls, ...change };
    // An approval is for the revision that the user saw. Only a pause holds for any.
    if (status.revision !== first.status.revision && !change.paused) throw overtaken(ref, rollout);
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, spec: patchFor(next) };
    try {
      const patched = { ...(await kube.patch(rolloutsIn(ref.namespace), metadata, patch)), status };
      if (change.request) await untilHandled(kube, ref, patched);
      return done;
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === ATTEMPTS) throw error;
    }
    rollout = await getRollout(kube, ref, rollout);
  }
}
