import { showDiff } from "../diff.ts";
import type { DataFormat } from "../output.ts";
import { type ProposalFlags, propose } from "./proposal.ts";

export interface DiffFlags extends ProposalFlags {
  readonly cluster?: string[];
  readonly output?: DataFormat;
}

/** Resolves with the exit code. The manifests travel with the question, so the hub stores nothing. */
export async function diffBundle(name: string, flags: DiffFlags, signal: AbortSignal): Promise<number> {
  const { hub, manifests, bundle, policy } = await propose(name, flags, signal);
  const request = {
    bundle: bundle.next(bundle.stored),
    policy: policy?.next(policy.stored),
    clusters: flags.cluster,
    manifests,
  };
  return showDiff(await Array.fromAsync(hub.api.diffBundle(request, { signal })), flags.output);
}
