import { Annotation } from "../../kube/api/keys.ts";
import { shortHash } from "../../kube/api/names.ts";
import { policyRefOf, type Rollout, rolloutsIn } from "../../kube/api/rollout.ts";
import { WORKS } from "../../kube/api/work.ts";
import { objectPath } from "../../kube/client/resources.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import { canonicalJson } from "../../kube/meta/json.ts";
import { describe, nameOfKey, type ObjectRef, refOf, splitIdentity } from "../../kube/meta/objects.ts";
import { bundleRef } from "../model/bundle.ts";
import { isHeld, type RemovalReason, removalOf } from "../model/removal.ts";
import { clusterOf, objectsIn, templateOf, type WorkEntry } from "../model/work.ts";
import type { Catalog } from "./catalog.ts";
import { howItStays } from "./gate.ts";
import type { Staying } from "./left-behind.ts";
import { heldReleases, type Release, release } from "./tenant-release.ts";
import type { WorkStore } from "./work-writer.ts";

/** What waits for `towline confirm`. It is all stored, so any replica can list it and release it. */

export interface Held {
  /** Names this very hold. It fits no later one, even of the same copy. */
  readonly id: string;
  /** The template, or else the objects in the Work. */
  readonly objects: readonly ObjectRef[];
  /** Whose it is: the template's or the Foo's namespace. */
  readonly namespace: string | undefined;
  /** Undefined for a rollout, which is held in all its clusters, and for a Tenant's namespaces. */
  readonly cluster: string | undefined;
  readonly reason: RemovalReason | "RolloutPolicyGone" | "TenantDeleted" | "NamespaceLeft";
  readonly message: string;
  readonly cause: ObjectRef;
  readonly since: string | undefined;
  readonly staying: Staying | undefined;
  readonly subject: { readonly work: WorkEntry } | { readonly rollout: Rollout } | { readonly release: Release };
}

/** The namespace of the template or the Foo that a Work belongs to. */
export function ownerNamespaceOf(work: WorkEntry): string | undefined {
  const identity = templateOf(work);
  const key = identity ? splitIdentity(identity).key : work.metadata.annotations?.[Annotation.foo];
  return nameOfKey(key ?? "").namespace;
}

function heldWork(interpreter: Interpreter, work: WorkEntry): Held | [] {
  const removal = isHeld(work) ? removalOf(work) : undefined;
  if (!removal?.cause) return [];
  const { reason, message, cause, since } = removal;
  return {
    id: shortHash(`${work.metadata.uid} ${work.metadata.annotations?.[Annotation.removal]}`),
    objects: objectsIn(interpreter, work)?.map(refOf) ?? [bundleRef(templateOf(work) ?? "")],
    namespace: ownerNamespaceOf(work),
    cluster: clusterOf(work),
    reason,
    message,
    cause,
    since,
    staying: howItStays(interpreter, { work, removal }),
    subject: { work },
  };
}

function heldRollout(rollout: Rollout): Held | [] {
  const { metadata, spec, status } = rollout;
  if (!status?.policyGone) return [];
  const { namespace, uid } = metadata;
  const cause = policyRefOf(status, namespace);
  return {
    id: shortHash(`${uid} ${status.revision}`),
    objects: [{ ...spec.resource, namespace }],
    namespace,
    cluster: undefined,
    reason: "RolloutPolicyGone",
    message: `${describe(cause)} went before revision ${status.revision} was rolled out`,
    cause,
    since: undefined,
    staying: undefined,
    subject: { rollout },
  };
}

export function heldWithdrawals(
  { works, interpreter }: Pick<WorkStore, "works" | "interpreter">,
  catalog: Pick<Catalog, "rollouts" | "tenants"> | undefined,
): Held[] {
  return [
    ...works.list().flatMap((work) => heldWork(interpreter, work)),
    ...(catalog?.rollouts.rollouts.list().flatMap(heldRollout) ?? []),
    ...(catalog ? heldReleases(catalog.tenants) : []),
  ];
}

/** Holds or confirms a removal that is stored on a Work. False where that has changed meanwhile, as after an undo. */
export async function decideRemoval(
  { client, works }: WorkStore,
  work: WorkEntry,
  state: "Held" | "Confirmed",
): Promise<boolean> {
  const path = `/metadata/annotations/${Annotation.removal.replace("/", "~1")}`;
  const written = await client
    .patch(WORKS, work.metadata, [
      { op: "test", path: "/metadata/uid", value: work.metadata.uid },
      { op: "test", path, value: work.metadata.annotations?.[Annotation.removal] },
      { op: "replace", path, value: canonicalJson({ ...removalOf(work), state }) },
    ])
    .catch(ignoring(404, 422));
  if (written) works.absorb(written);
  return written !== undefined;
}

/** Lets it go ahead. False where it is no longer what was listed. */
export async function confirmWithdrawal(hub: WorkStore, { subject }: Held): Promise<boolean> {
  if ("work" in subject) return decideRemoval(hub, subject.work, "Confirmed");
  if ("release" in subject) return release(hub.client, subject.release);
  // Without its record, the workload has no rollout, and every cluster gets the template.
  const { namespace, uid, resourceVersion } = subject.rollout.metadata;
  const request = {
    path: objectPath(rolloutsIn(namespace), subject.rollout.metadata),
    body: { preconditions: { uid, resourceVersion } },
  };
  return (await hub.client.text({ method: "DELETE", ...request }).catch(ignoring(404, 409))) !== undefined;
}
