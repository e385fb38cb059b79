import type { TargetCluster } from "../../../kube/api/binding.ts";
import type { OverridePolicy } from "../../../kube/api/override-policy.ts";
import { manifestIn } from "../../../kube/api/work.ts";
import { affinityCheck } from "../../model/affinity.ts";
import { isBundle } from "../../model/bundle.ts";
import type { Source } from "../../model/revision.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { rulesIn } from "../render/override/select.ts";
import { traitsOfPolicy } from "../render/reads.ts";
import { type BindingDraft, type Rendering, render } from "../render/render.ts";
import { enforcedOn, stampOf, stillStaged } from "./enforced.ts";
import { asFound } from "./found.ts";
import { pinnedClusters, unpinned } from "./traits.ts";

/** A workload as it would be placed without a rollout. */
export interface Subject {
  readonly hub: HubSnapshot;
  readonly template: Template;
  readonly binding: BindingDraft;
  readonly targets: readonly TargetCluster[];
  readonly renderings: ReadonlyMap<string, Rendering>;
}

function reaches(hub: HubSnapshot, policy: OverridePolicy, name: string): boolean {
  const cluster = hub.cluster(name);
  return cluster !== undefined && rulesIn(policy).some(({ targetCluster }) => !affinityCheck(targetCluster)(cluster));
}

/** What each target gets from an earlier revision. The replica counts and the binding's terms are today's. */
export function renderSource(subject: Subject, source: Source | undefined): ReadonlyMap<string, Rendering> {
  const { hub, template, binding, targets, renderings } = subject;
  if (!source)
    return new Map(targets.map(({ name }) => [name, { blocked: "its revision is missing from the history" }]));
  const rules = hub.interpreter.rulesOf(template);
  const replicasIn = (cluster: string): number | undefined => {
    const latest = renderings.get(cluster);
    const manifest = latest && "spec" in latest ? manifestIn(latest.spec, template.identity) : undefined;
    return manifest && rules.replicas?.(manifest);
  };
  if ("manifestJson" in source) {
    const { manifestJson, overrides, defaulted } = source;
    const older = { ...template, manifestJson, defaulted };
    const enforced = enforcedOn(hub, older);
    const read = enforced.flatMap((policy) => traitsOfPolicy(hub, older, policy));
    const clusters = unpinned(subject, pinnedClusters(subject, source), read);
    const past = { overrides: [...stillStaged(hub, overrides), ...enforced], replicasIn, clusters };
    return render(hub, older, binding, targets, past);
  }
  // These were divided and overridden already. A cluster that had none can only get the latest.
  const undivided = { ...binding, spec: { ...binding.spec, placement: undefined } };
  const found = source.found.flatMap((variant) => {
    const had = new Set(variant.clusters);
    const own = targets.filter(({ name }) => had.has(name));
    const older = { ...template, manifestJson: variant.manifestJson };
    const owed = enforcedOn(hub, older).filter((policy) => !variant.enforced?.includes(stampOf(policy)));
    const past = { overrides: isBundle(template) ? [] : owed, replicasIn, isRendered: true };
    const plain = render(hub, older, undivided, own, past);
    const restored = new Map(Array.from(new Set(plain.values()), (each) => [each, asFound(each, variant)]));
    return Array.from(plain, ([name, each]): [string, Rendering] => {
      // A Bundle's edits are kept as they were found, and no override can be laid over them.
      const lacking = isBundle(template) && owed.find((policy) => reaches(hub, policy, name));
      const blocked =
        lacking && `its revision is older than the enforced ClusterOverridePolicy ${lacking.metadata.name}`;
      return [name, blocked ? { blocked } : (restored.get(each) as Rendering)];
    });
  });
  return new Map([...renderings, ...found]);
}

export function isAlike(a: Rendering | undefined, b: Rendering | undefined): boolean {
  const hashOf = (rendering: Rendering | undefined): string | undefined =>
    rendering && "specHash" in rendering ? rendering.specHash : undefined;
  return hashOf(a) === hashOf(b);
}
