import { confirmWithdrawal, heldWithdrawals } from "../../../hub/state/held.ts";
import { standInFor } from "../manifests.ts";
import { DEPLOYMENTS } from "../memory/kinds.ts";
import { targetOf } from "../memory/objects.ts";
import { OPERATOR } from "./template-edits.ts";
import type { World } from "./world.ts";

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

/** Asks each agent what it retains, and makes a stand-in Work for each, as `towline prune` does. */
export function prune({ hubObjects, members, oracle, trace }: World): void {
  members.forEach(async ({ name: cluster, network }) => {
    for (const orphan of await network.orphans()) {
      const standIn = standInFor(cluster, orphan);
      if (hubObjects.get(targetOf(standIn))) continue;
      trace.note("operator prunes", `${orphan.name} in ${cluster}`);
      for (const { name } of orphan.objects) oracle.instructions.give(`prune in ${cluster}`, name);
      hubObjects.create(standIn, OPERATOR);
    }
  });
}
