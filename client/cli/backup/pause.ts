// Keeps the hub from acting while its API server holds only part of a backup. The marker pauses every replica, and
// outlasts a restore that is interrupted. The leader's Lease proves that no replica, and no other restore, is at work.

import { hostname } from "node:os";
import { readHubInfo } from "../../../kube/api/join.ts";
import { LEADER_LEASE, RESTORE_MARKER } from "../../../kube/api/restore.ts";
import { CONFIG_MAPS, LEASES } from "../../../kube/client/builtin.ts";
import type { KubeClient } from "../../../kube/client/client.ts";
import { listServed } from "../../../kube/client/served.ts";
import { isOurKind } from "../../../kube/kinds/custom-resource-definition.ts";
import { type ConfigMap, describe, groupKind, refOf } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import { Election } from "../../../kube/runtime/lease.ts";
import { createLogger } from "../../../kube/telemetry/log.ts";
import { may } from "../access.ts";
import type { Header } from "./archive.ts";
import { isBinding, keepsTemplates } from "./scope.ts";

const LEASE_MS = 30_000;
/** Longer than the longest Lease that a hub which has died can leave behind. */
const HANDOVER_TIMEOUT_MS = 60_000;
const RESUME_TIMEOUT_MS = 30_000;
const POLL_MS = 200;

async function requireAdmin(client: KubeClient): Promise<void> {
  if (await may(client, { verb: "*", group: "*", resource: "*" })) return;
  throw new Error("a restore writes objects of every kind, and needs the rights of cluster-admin");
}

async function requireFresh(client: KubeClient, header: Header): Promise<void> {
  const served = await listServed(client);
  if (header.keepsTemplates && !keepsTemplates(served)) {
    throw new Error("this backup holds templates, which a hub in host mode would run; use bundled or external mode");
  }
  const ours = served.flatMap(({ resources }) => resources).filter((each) => isOurKind(groupKind(each)));
  for (const resource of ours.filter((each) => !isBinding(each))) {
    for await (const { items } of client.pages(resource, { metadataOnly: true })) {
      if (!items[0]) continue;
      throw new Error(`this hub is in use: it has ${describe(refOf(items[0]))}. Restore into a fresh hub`);
    }
  }
}

/** Runs `work` once, with a client that writes only while we hold the leader's Lease. */
async function asLeader(
  client: KubeClient,
  lasting: KubeClient,
  work: (client: KubeClient) => Promise<void>,
): Promise<void> {
  const identity = `towline restore on ${hostname()}/${process.pid}`;
  const options = { lease: LEADER_LEASE, identity, log: createLogger("silent"), durationMs: LEASE_MS };
  const election = new Election(lasting, options);
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), HANDOVER_TIMEOUT_MS);
  let outcome: Promise<void> | undefined;
  await election.run(
    async (term, fence) => {
      clearTimeout(timer);
      outcome = work(fence(client.until(term)));
      await Promise.allSettled([outcome]);
      over.abort();
    },
    AbortSignal.any([client.signal, over.signal]),
  );
  if (outcome) return outcome;
  const obstacle = election.problem ?? `${election.rival} still leads. Is that an older hub, or another restore?`;
  throw new Error(`cannot take over from the hub: ${obstacle}`);
}

/**
 * Runs `work` on a fresh hub, or on one where a restore of this very backup was interrupted. The hub resumes only once
 * `work` has succeeded. `lasting` outlives `client`, so that the Lease is handed back after Ctrl-C.
 */
export async function whilePaused(
  { client, lasting }: { client: KubeClient; lasting: KubeClient },
  header: Header,
  work: (client: KubeClient, marker: ConfigMap) => Promise<void>,
): Promise<void> {
  await requireAdmin(client);
  await readHubInfo(client);
  const earlier = await client.get(CONFIG_MAPS, RESTORE_MARKER);
  if (earlier && earlier.data?.backup !== header.id) {
    const which = `the backup of ${earlier.data?.takenAt}`;
    throw new Error(`this hub holds part of ${which}. Finish that restore, or use a fresh hub`);
  }
  if (!earlier) await requireFresh(client, header);
  const data = { backup: header.id, takenAt: header.takenAt };
  const marker = earlier ?? (await client.create(CONFIG_MAPS, { metadata: RESTORE_MARKER, data }));

  let hasBegun = earlier !== undefined;
  try {
    await asLeader(client, lasting, async (fenced) => {
      // A cluster may have joined before the hub paused.
      if (!hasBegun) await requireFresh(fenced, header);
      hasBegun = true;
      await work(fenced, marker);
      await fenced.delete(CONFIG_MAPS, marker.metadata);
    });
  } catch (cause) {
    if (hasBegun) throw new Error("the hub stays paused until you run this restore again", { cause });
    await lasting.delete(CONFIG_MAPS, marker.metadata);
    throw cause;
  }
}

/** Whether a replica takes the lead soon. By then it has published the restored CA. */
export async function hasResumed(client: KubeClient): Promise<boolean> {
  for (const deadline = Date.now() + RESUME_TIMEOUT_MS; Date.now() < deadline; await pause(POLL_MS, client.signal)) {
    if ((await client.get(LEASES, LEADER_LEASE))?.spec.holderIdentity) return true;
  }
  return false;
}
