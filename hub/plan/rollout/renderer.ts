import type { TargetCluster } from "../../../kube/api/binding.ts";
import { manifestIn } from "../../../kube/api/work.ts";
import type { Source } from "../../model/revision.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { type BindingDraft, type Rendering, render } from "../render/render.ts";
import { replicasOf } from "../replicas.ts";
import { asFound } from "./found.ts";
import { pinnedClusters } from "./traits.ts";

/** A workload as it would be placed without a rollout. */
export interface Subject {
  readonly hub: HubSnapshot;
  readonly template: Template;
  readonly binding: BindingDraft;
  readonly targets: readonly TargetCluster[];
  readonly renderings: ReadonlyMap<string, Rendering>;
}

/** What each target gets from an earlier revision. The replica counts and the binding's terms are today's. */
export function renderSource(subject: Subject, source: Source | undefined): ReadonlyMap<string, Rendering> {
  const { hub, template, binding, targets, renderings } = subject;
  if (!source)
    return new Map(targets.map(({ name }) => [name, { blocked: "its revision is missing from the history" }]));
  const rules = hub.interpreter.rulesOf(template);
  const replicasIn = (cluster: string): number | undefined => {
    const latest = renderings.get(cluster);
    return latest && "spec" in latest ? replicasOf(manifestIn(latest.spec, template.identity), rules) : undefined;
  };
  if ("manifestJson" in source) {
    const { manifestJson, overrides, defaulted } = source;
    const past = { overrides, replicasIn, clusters: pinnedClusters(subject, source) };
    return render(hub, { ...template, manifestJson, defaulted }, binding, targets, past);
  }
  // These were divided and overridden already. A cluster that had none can only get the latest.
  const undivided = { ...binding, spec: { ...binding.spec, placement: undefined } };
  const found = source.found.flatMap((variant) => {
    const had = new Set(variant.clusters);
    const own = targets.filter(({ name }) => had.has(name));
    const past = { overrides: [], replicasIn, isRendered: true };
    const plain = render(hub, { ...template, manifestJson: variant.manifestJson }, undivided, own, past);
    const restored = new Map(Array.from(new Set(plain.values()), (each) => [each, asFound(each, variant)]));
    return Array.from(plain, ([name, each]) => [name, restored.get(each) as Rendering] as const);
  });
  return new Map([...renderings, ...found]);
}

export function isAlike(a: Rendering | undefined, b: Rendering | undefined): boolean {
  const hashOf = (rendering: Rendering | undefined): string | undefined =>
    rendering && "specHash" in rendering ? rendering.specHash : undefined;
  return hashOf(a) === hashOf(b);
}
