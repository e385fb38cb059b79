import { confirmWithdrawal, heldWithdrawals } from "../../../hub/state/held.ts";
import { Annotation, executionNamespace, Finalizer } from "../../../kube/api/keys.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { DEPLOYMENTS } from "../memory/kinds.ts";
import { targetOf } from "../memory/objects.ts";
import { OPERATOR } from "./template-edits.ts";
import type { Member, World } from "./world.ts";

/** What people do with `towline`. */

/** Releases all that is held, as `towline confirm --all` does. The command fails if the hub does. */
export function confirm({ leader, oracle, trace }: World): void {
  if (!leader || leader.client.signal.aborted) return;
  for (const held of heldWithdrawals(leader, leader.catalog)) {
    trace.note("operator confirms", `${held.objects.map(({ name }) => name)} in ${held.cluster ?? "all clusters"}`);
    if (held.cluster && held.objects.some(({ kind }) => kind === DEPLOYMENTS.kind)) oracle.allowWithdrawals(1);
    confirmWithdrawal(leader, held).catch(() => trace.note("a confirmation fails"));
  }
}

async function pruneIn({ hubObjects, oracle, trace }: World, member: Member): Promise<void> {
  for (const { name, version, objects } of await member.network.orphans()) {
    const annotations = { [Annotation.prune]: version };
    const metadata = { namespace: executionNamespace(member.name), name, annotations, finalizers: [Finalizer.work] };
    const standIn = { apiVersion: WORKS.apiVersion, kind: WORKS.kind, metadata, spec: {} };
    if (hubObjects.get(targetOf(standIn))) continue;
    trace.note("operator prunes", `${name} in ${member.name}`);
    for (const object of objects) oracle.instructions.give(`prune in ${member.name}`, object.name);
    hubObjects.create(standIn, OPERATOR);
  }
}

/** Asks each agent what it retains, and makes a stand-in Work for each, as `towline prune` does. */
export function prune(world: World): void {
  for (const member of world.members) void pruneIn(world, member);
}
