import { bindingsIn } from "../../../kube/api/binding.ts";
import { BUNDLES, type Bundle } from "../../../kube/api/bundle.ts";
import { asksToBeKept, hookOf } from "../../../kube/kinds/helm.ts";
import { ignoring, messageOf } from "../../../kube/meta/errors.ts";
import { describe, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import { printable } from "../../../kube/program/terminal.ts";
import type { GetWorkloadResponse } from "../../../proto/towline/v1/status.ts";
import { explained, type Hub, hasCode, openHub } from "../connection.ts";
import { type ConsentFlags, consents, interpreter, timedOut } from "../conventions.ts";
import { printLines, warn } from "../output.ts";
import { typedName } from "../refs.ts";
import { counted, leavingLine, titleOf } from "../text.ts";
import { type WaitFlags, wait } from "../wait.ts";
import { manifestsOf } from "./download.ts";
import { clusterKindsOf, placed } from "./scope.ts";
import { isOwnPolicy, notFound, type ScopeFlags, type Target, targetOf } from "./target.ts";

export interface DeleteFlags extends ScopeFlags, ConsentFlags, WaitFlags {
  readonly wait?: boolean;
}

/** What a deletion does to each object, for people. */
export function deletionLines(manifests: readonly Manifest[], isPreserved: boolean): string[] {
  const headingOf = (manifest: Manifest): string => {
    if (isPreserved) return "Staying, as its policy asks";
    if (asksToBeKept(manifest)) return "Staying, as the manifest asks";
    if (hookOf(manifest)) return "Hooks, to be deleted where they are still there";
    const { holdsOthers, holdsData } = interpreter.rulesOf(manifest);
    if (holdsOthers) return "To be deleted, if the Bundle made it and it holds nothing else";
    return holdsData ? "To be deleted, with its data" : "To be deleted";
  };
  return [...Map.groupBy(manifests, headingOf)].flatMap(([heading, own]) => [
    `${heading} (${counted(own.length, "object")}):`,
    ...own.map((each) => `  ${printable(describe(refOf(each)))}`).sort(),
  ]);
}

/** Undefined once the Bundle has neither a binding nor a copy in any cluster. */
function remainsOf({ api }: Hub, { ref }: Target, signal: AbortSignal): Promise<GetWorkloadResponse | undefined> {
  return api.getWorkload({ ref, orLeaving: true }, { signal }).catch((error: unknown) => {
    if (!hasCode(error, "NOT_FOUND")) throw error;
    return undefined;
  });
}

function clustersIn(remains: GetWorkloadResponse | undefined): string[] {
  const { placements = [], leaving = remains?.leaving ?? [] } = remains?.workload ?? {};
  return [...new Set([...placements, ...leaving].map(({ cluster }) => cluster))].sort();
}

async function warnOfDependents({ kube }: Hub, { ref, bundles }: Target): Promise<void> {
  const lists = await Promise.all(
    [...new Set([bundles, BUNDLES])].map((each) =>
      kube.list(each, { namespace: ref.namespace || undefined }).catch(ignoring(403)),
    ),
  );
  for (const each of lists.flatMap((list) => list ?? [])) {
    if (each.spec.dependsOn?.includes(ref.name)) warn(`${describe(refOf(each))} depends on ${ref.name}`);
  }
}

async function show(hub: Hub, target: Target, bundle: Bundle): Promise<void> {
  const { kube } = hub;
  const remains = await remainsOf(hub, target, kube.signal);
  const clusters = clustersIn(remains);
  if (clusters.length === 0) return console.log(printable(`${titleOf(target.ref)} is in no cluster.`));
  console.log(printable(`${titleOf(target.ref)} is in ${clusters.join(", ")}.`));
  const { namespace } = bundle.metadata;
  const name = remains?.workload?.binding;
  const bindings = bindingsIn(namespace);
  const binding = name ? await kube.get(bindings, { namespace, name }) : undefined;
  try {
    const manifests = await manifestsOf(hub, bundle);
    const objects = placed(manifests, namespace ?? bundle.spec.defaultNamespace, await clusterKindsOf(kube));
    printLines(deletionLines(objects, binding?.spec.preserveResourcesOnDeletion ?? false));
  } catch (error) {
    // A Bundle whose content is lost can still be deleted.
    if (!hasCode(error, "NOT_FOUND")) throw error;
    warn(`its objects cannot be listed: ${messageOf(explained(error))}`);
  }
  await warnOfDependents(hub, target);
}

async function awaitRemoval(hub: Hub, target: Target, { timeout }: DeleteFlags): Promise<void> {
  type View = { readonly remains: GetWorkloadResponse | undefined };
  const facts = ({ remains }: View): string[] => (remains?.leaving ?? []).map(leavingLine).map(printable);
  const goal = {
    layout: { tree: facts, facts },
    look: async (signal: AbortSignal): Promise<View> => ({ remains: await remainsOf(hub, target, signal) }),
    isOver: ({ remains }: View): boolean => !remains,
  };
  const { remains } = await wait(goal, { timeout }, hub.kube.signal);
  if (remains)
    throw timedOut(`timed out, and ${titleOf(target.ref)} has yet to leave ${clustersIn(remains).join(", ")}`);
  console.log(printable(`${titleOf(target.ref)} has left every cluster`));
}

/** It can be run again after an interruption, to remove the policy or to go on waiting. */
export async function deleteBundle(name: string, flags: DeleteFlags, signal: AbortSignal): Promise<void> {
  const hub = await openHub(flags, signal);
  const { kube } = hub;
  const target = targetOf(name, flags.clusterScoped ? undefined : hub.namespace);
  const bundle = await kube.get(target.bundles, target.ref);
  const found = await kube.get(target.policies, target.policyRef).catch(ignoring(403));
  const policy = found && isOwnPolicy(found, target) ? found : undefined;
  if (!bundle && !policy) {
    if (flags.wait && (await remainsOf(hub, target, signal))) return awaitRemoval(hub, target, flags);
    throw await notFound(kube, target);
  }
  if (bundle) await show(hub, target, bundle);
  if (policy) console.log(printable(`Its ${titleOf(target.policyRef)} goes too.`));
  if (!(await consents(printable(`Delete ${titleOf(target.ref)}?`), flags, signal))) return;

  // The Bundle goes first, so that its copies leave by an order, and are not withdrawn for want of a policy.
  if (bundle) {
    await kube.delete(target.bundles, bundle.metadata);
    console.log(`${typedName(target.ref)} deleted`);
  }
  if (policy) {
    await kube.delete(target.policies, policy.metadata);
    console.log(`${typedName(target.policyRef)} deleted`);
  }
  if (flags.wait) await awaitRemoval(hub, target, flags);
}
