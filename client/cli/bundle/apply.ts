import type { KubeClient } from "../../../kube/client/client.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { hasStatus } from "../../../kube/meta/errors.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { type KubeObject, refOf } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { notPlaced } from "../conventions.ts";
import { warn } from "../output.ts";
import { typedName } from "../refs.ts";
import { report } from "../status/status.ts";
import { titleOf } from "../text.ts";
import type { WaitFlags } from "../wait.ts";
import { explainIfAllowed, type Proposal, type ProposalFlags, propose, type Revision } from "./proposal.ts";

export interface ApplyFlags extends ProposalFlags, WaitFlags {
  readonly wait?: boolean;
}

/** The hub writes a Bundle's status, which may get between our reading it and our write. */
const MAX_ATTEMPTS = 8;
/** How long the hub's cache may take to show a policy that was written a moment ago. */
const POLICY_LAG_MS = 1_000;

/** Stores the next revision unless it equals the stored one, and says which it was, as kubectl does. */
async function store<T extends KubeObject>(
  kube: KubeClient,
  resource: Resource<T>,
  change: Revision<T>,
): Promise<string> {
  for (let attempt = 1, { stored } = change; ; attempt++) {
    const next = change.next(stored);
    const title = typedName({ ...refOf(next), namespace: "" });
    if (jsonEqual(stored, next)) return `${title} unchanged`;
    try {
      await kube.store(resource, next);
      return `${title} ${stored ? "configured" : "created"}`;
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === MAX_ATTEMPTS) throw error;
      stored = await kube.get(resource, next.metadata);
    }
  }
}

async function write({ hub: { kube, api }, target, manifests, bundle, policy }: Proposal): Promise<void> {
  const writeBundle = (client: KubeClient): Promise<string> => store(client, target.bundles, bundle);
  const writePolicy = policy ? [(client: KubeClient) => store(client, target.policies, policy)] : [];
  // No broader policy may claim a new Bundle first, and no new cluster should get an old Bundle's last revision.
  const writes = bundle.stored ? [writeBundle, ...writePolicy] : [...writePolicy, writeBundle];
  for (const each of writes) await each(kube.dryRun());
  // Also for an unchanged Bundle, whose content a restore of the hub may have lost. What the hub has is not stored again.
  await api.uploadBundle({ ...target.ref, manifests }, { signal: kube.signal });
  for (const each of writes) console.log(printable(await each(kube)));
}

/** Says what keeps the Bundle from going anywhere. False where no policy places it. */
async function checkPlacement({ hub, target, policy }: Proposal, { wait }: ApplyFlags): Promise<boolean> {
  const look = async (): Promise<{ placer: string | undefined; warnings: readonly string[] }> => {
    const answer = await explainIfAllowed(hub, target);
    // A wait reports this itself.
    if (answer?.failure && !wait) throw new Error(`${titleOf(target.ref)} is stored, but: ${answer.failure}`);
    const chosen = answer?.policies.find((each) => each.chosen);
    // A Bundle whose policy was deleted stays where it was.
    const isPlaced = !answer || answer.clusters.some((each) => each.chosen);
    return { placer: chosen ? titleOf(chosen.policy) : isPlaced ? "" : undefined, warnings: answer?.warnings ?? [] };
  };
  const own = titleOf(target.policyRef);
  let { placer, warnings } = await look();
  if (placer === undefined || (policy && placer && placer !== own)) {
    await pause(POLICY_LAG_MS, hub.kube.signal);
    ({ placer, warnings } = await look());
  }
  warnings.forEach(warn);
  if (policy && placer && placer !== own) throw new Error(`${placer} places the Bundle, so ${own} has no effect`);
  return placer !== undefined || policy !== undefined;
}

export async function applyBundle(name: string, flags: ApplyFlags, signal: AbortSignal): Promise<void> {
  const proposal = await propose(name, flags, signal);
  const { hub, target, content } = proposal;
  await write(proposal);
  if (!(await checkPlacement(proposal, flags))) {
    const message = `no policy places ${titleOf(target.ref)}; add --clusters, --selector or --all-clusters, or write one`;
    if (flags.wait) throw notPlaced(message);
    warn(message);
  }
  if (!flags.wait) return;
  await report(hub, [target.ref], true, { wait: true, timeout: flags.timeout });
  // A wait is about whatever the Bundle holds at its end.
  if ((await hub.kube.get(target.bundles, target.ref))?.spec.content !== content) {
    throw new Error(`${titleOf(target.ref)} was changed during the wait, so what is ready is not what was applied`);
  }
}
