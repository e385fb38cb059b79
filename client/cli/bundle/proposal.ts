// What `bundle apply` would write, and `bundle diff` tries out. Whatever can be refused is refused before any write.

import type { Bundle } from "../../../kube/api/bundle.ts";
import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { toContent } from "../../../kube/api/content.ts";
import type { ClusterAffinity } from "../../../kube/api/placement.ts";
import type { PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { matchesLabels } from "../../../kube/meta/selectors.ts";
import type { ExplainResponse } from "../../index.ts";
import { type Hub, hasCode, openHub } from "../connection.ts";
import { type FileFlags, readManifests } from "../manifests/manifests.ts";
import { warn } from "../output.ts";
import { titleOf } from "../text.ts";
import { checkObjects, checkSize, withoutIdleHooks } from "./input.ts";
import { clusterKindsOf } from "./scope.ts";
import { affinityOf, nextBundle, nextPolicy, type SettingFlags, withGroup } from "./settings.ts";
import { isOwnPolicy, type ScopeFlags, type Target, targetOf } from "./target.ts";

export interface ProposalFlags extends ScopeFlags, FileFlags, SettingFlags {}

export interface Proposal {
  readonly hub: Hub;
  readonly target: Target;
  readonly manifests: readonly Manifest[];
  /** The hash of their content. */
  readonly content: string;
  readonly bundle: Revision<Bundle>;
  /** Undefined where the flags say nothing of the policy. */
  readonly policy: Revision<PropagationPolicy> | undefined;
}

/** An object as it was read, and how to make from it the one to store. */
export interface Revision<T> {
  readonly stored: T | undefined;
  next(stored: T | undefined): T;
}

const MAX_NAMED_CLUSTERS = 20;

/** Undefined where the Bundle does not exist, or the user may not ask. */
export function explainIfAllowed({ api, kube }: Hub, { ref }: Target): Promise<ExplainResponse | undefined> {
  return api.explain({ ref }, { signal: kube.signal }).catch((error: unknown) => {
    if (!hasCode(error, "NOT_FOUND", "PERMISSION_DENIED")) throw error;
    return undefined;
  });
}

/** A user who may not list the clusters hears of a misspelt one from the hub, after the apply. */
async function checkClusters({ kube }: Hub, { clusterNames, labelSelector }: ClusterAffinity): Promise<void> {
  const fleet = await kube.list(CLUSTERS, { metadataOnly: true }).catch(ignoring(403));
  if (!fleet) return;
  const names = fleet.map(({ metadata }) => metadata.name);
  const stranger = clusterNames?.find((name) => !names.includes(name));
  if (stranger !== undefined) {
    const known = names.length <= MAX_NAMED_CLUSTERS ? `, which has ${names.join(", ") || "none"}` : "";
    throw new Error(`cluster "${stranger}" is not in the fleet${known}`);
  }
  if (labelSelector && !fleet.some(({ metadata }) => matchesLabels(labelSelector, metadata.labels))) {
    warn("no cluster has the labels that --selector asks for");
  }
}

async function policyRevision(hub: Hub, target: Target, flags: SettingFlags): Promise<Proposal["policy"]> {
  const affinity = affinityOf(flags);
  if (!affinity && flags.adopt === undefined) return undefined;
  if (affinity) await checkClusters(hub, affinity);
  // A policy keeps what it has placed, so a second one would be written to no effect.
  const placer = (await explainIfAllowed(hub, target))?.policies.find(({ chosen }) => chosen)?.policy;
  if (placer && titleOf(placer) !== titleOf(target.policyRef)) {
    throw new Error(`${titleOf(placer)} places this Bundle, so change its clusters and its conflictResolution there`);
  }
  const next = (stored: PropagationPolicy | undefined): PropagationPolicy => {
    if (stored && !isOwnPolicy(stored, target)) {
      throw new Error(`${titleOf(target.policyRef)} is someone else's policy, and is left as it is`);
    }
    return nextPolicy(target, stored, flags) as PropagationPolicy;
  };
  const stored = await hub.kube.get(target.policies, target.policyRef);
  next(stored);
  return { stored, next };
}

export async function propose(name: string, flags: ProposalFlags, signal: AbortSignal): Promise<Proposal> {
  affinityOf(flags);
  if (flags.clusterScoped && flags.kinds?.length)
    throw new Error("a ClusterBundle holds any kind, and needs no --kinds");
  if (flags.dependsOn?.includes(name)) throw new Error("a Bundle cannot depend on itself");
  signal.addEventListener("abort", () => process.stdin.destroy(), { once: true });
  const read = await readManifests(flags.filename ?? [], { recursive: flags.recursive, stdin: process.stdin });
  const { sources, warnings } = withoutIdleHooks(read);
  checkSize(sources);

  const hub = await openHub(flags, signal);
  const target = targetOf(name, flags.clusterScoped ? undefined : hub.namespace);
  const [stored, clusterKinds] = await Promise.all([
    hub.kube.get(target.bundles, target.ref),
    clusterKindsOf(hub.kube),
  ]);
  if (stored?.metadata.deletionTimestamp) throw new Error(`${titleOf(target.ref)} is being deleted; try again later`);
  // Leaving out -n must not move a ClusterBundle's objects to the context's namespace.
  const namespaceIn = (now: Bundle | undefined): string | undefined =>
    now && !flags.namespace && flags.clusterScoped ? now.spec.defaultNamespace : hub.namespace;
  const defaultNamespace = namespaceIn(stored) ?? "default";
  checkObjects(sources, { defaultNamespace, isConfined: !flags.clusterScoped, clusterKinds });
  warnings.forEach(warn);

  const manifests = sources.map(({ object }) => object);
  const content = toContent(manifests).hash;
  const settings = { ...flags, kinds: flags.kinds?.map((kind) => withGroup(kind, manifests)) };
  const next = (now: Bundle | undefined): Bundle =>
    nextBundle(target, now, { content, defaultNamespace: namespaceIn(now) }, settings);
  const policy = await policyRevision(hub, target, flags);
  return { hub, target, manifests, content, bundle: { stored, next }, policy };
}
