import { CLUSTERS } from "../../../kube/api/cluster.ts";
import {
  CLUSTER_OVERRIDE_POLICIES,
  OVERRIDE_POLICIES,
  type OverridePolicy,
} from "../../../kube/api/override-policy.ts";
import { canonicalJson, parseJson } from "../../../kube/meta/json.ts";
import { identityOf, type Manifest, type ObjectRef, refOf } from "../../../kube/meta/objects.ts";
import { bundleTermsOf, isBundle } from "../../model/bundle.ts";
import { outlineObject } from "../../model/outline.ts";
import { type Config, configOf, type Source, type Traits, unpack } from "../../model/revision.ts";
import type { HubSnapshot, RolloutRecords } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { partsOf } from "./bundle-steps.ts";
import { withoutValues } from "./entries.ts";

/** Takes two revisions apart into the objects that they were rendered from, and finds those that differ. */

export type RevisionHub = Pick<HubSnapshot, "content" | "interpreter"> & { readonly rollouts: RolloutRecords };

export interface RevisionPart {
  /** A `template` is the workload, or an object of its Bundle. The others are objects in their own right. */
  readonly role: "template" | "override" | "config" | "cluster";
  readonly ref: ObjectRef;
  /** The same for two parts only if they are equal, also in what is hidden. */
  readonly version: string;
  /** The identities that a template depends on. */
  readonly uses?: readonly string[];
  /** Never with a Secret's values. Undefined where all of it could be one. */
  shown(): object | undefined;
}

export interface PartChange extends Pick<RevisionPart, "role" | "ref"> {
  readonly before?: RevisionPart | undefined;
  readonly after?: RevisionPart | undefined;
}

function manifestPart(hub: RevisionHub, role: RevisionPart["role"], manifest: Manifest): RevisionPart {
  const shown = (): object => withoutValues(hub.interpreter, manifest);
  return { role, ref: refOf(manifest), version: canonicalJson(manifest), shown };
}

/** Undefined where the hub lacks a Bundle's content. */
function templateParts(hub: RevisionHub, template: Template, manifestJson: string): RevisionPart[] | undefined {
  const manifest = parseJson<Manifest>(manifestJson);
  if (!isBundle(template)) {
    // The count is no part of a revision, so each is shown with today's.
    const { replicas, reviseReplicas } = hub.interpreter.rulesOf(template);
    const count = replicas?.(manifestOf(template));
    const counted = count === undefined ? undefined : reviseReplicas?.(manifest, count);
    const { uses } = outlineObject(hub.interpreter, manifest, 0, template.metadata.namespace);
    return [{ ...manifestPart(hub, "template", counted ?? manifest), uses }];
  }
  const { content: hash, defaultNamespace } = bundleTermsOf({ ...template, manifestJson });
  const objects = partsOf(hub, template, { workload: { content: { hash } }, bundle: { defaultNamespace } })?.map(
    (part): RevisionPart => ({
      role: "template",
      ref: refOf(part.object),
      version: part.version,
      uses: part.object.uses,
      shown: () => withoutValues(hub.interpreter, part.manifest()),
    }),
  );
  const { content: _, ...terms } = manifest.spec as { content?: string };
  return objects && [manifestPart(hub, "template", { ...manifest, spec: terms }), ...objects];
}

/** An override that can reach a Secret may spell out its values. */
function overridePart(hub: RevisionHub, policy: OverridePolicy): RevisionPart {
  const { apiVersion, kind } = policy.metadata.namespace ? OVERRIDE_POLICIES : CLUSTER_OVERRIDE_POLICIES;
  const selectors = policy.spec.resourceSelectors ?? [];
  const isHarmless = (type: { apiVersion: string; kind: string }): boolean =>
    !`${type.apiVersion}${type.kind}`.includes("*") && !isBundle(type) && !hub.interpreter.rulesOf(type).isSecret;
  const whole = { ...policy, apiVersion, kind };
  const shown = (): object | undefined => (selectors.length > 0 && selectors.every(isHarmless) ? whole : undefined);
  return { role: "override", ref: refOf(whole), version: canonicalJson(whole), shown };
}

function configParts(hub: RevisionHub, config: Config = {}): RevisionPart[] {
  return Object.entries(config).map(([identity, version]) => {
    const [kind = "", namespace, name = ""] = identity.split("/");
    const shown = (): object | undefined => {
      const source = unpack(hub.rollouts.revisionsOf(identity).find(({ hash }) => hash === version));
      if (!source || !("manifestJson" in source)) return undefined;
      return withoutValues(hub.interpreter, parseJson(source.manifestJson));
    };
    return { role: "config", ref: { apiVersion: "v1", kind, namespace, name }, version, shown };
  });
}

/**
 * A revision can be older than the first version of a ConfigMap or Secret that it uses. Its clusters then have the
 * version of the next revision that names one (see `plan/rollout/versions.ts`), so that is the one to compare.
 */
export function withLaterConfig(hub: RevisionHub, template: Template, number: number, source: Source): Source {
  if ("found" in source) return source;
  const used = new Set(templateParts(hub, template, source.manifestJson)?.flatMap(({ uses = [] }) => uses));
  const later = hub.rollouts.revisionsOf(template.identity).filter((each) => each.number > number);
  const named = later.sort((a, b) => b.number - a.number).flatMap((each) => Object.entries(configOf(each)));
  const borrowed = Object.fromEntries(named.filter(([identity]) => used.has(identity)));
  return { ...source, config: { ...borrowed, ...source.config } };
}

/** A cluster that only one revision knows has joined or left, which is no change to the workload. */
function clusterParts(traits: Traits = {}, others: Traits = {}): RevisionPart[] {
  const { apiVersion, kind } = CLUSTERS;
  return Object.entries(traits)
    .filter(([name]) => Object.hasOwn(others, name))
    .map(([name, read]) => ({
      role: "cluster",
      ref: { apiVersion, kind, name },
      version: canonicalJson(read),
      shown: () => read,
    }));
}

function partsOfSource(
  hub: RevisionHub,
  template: Template,
  source: Source,
  other: Source,
): RevisionPart[] | undefined {
  // Of a revision that was found in the clusters, only a copy is known, and not what it was rendered from.
  if ("found" in source) return source.found[0] ? templateParts(hub, template, source.found[0].manifestJson) : [];
  const own = templateParts(hub, template, source.manifestJson);
  if (!own || "found" in other) return own;
  return [
    ...own,
    ...source.overrides.map((policy) => overridePart(hub, policy)),
    ...configParts(hub, source.config),
    ...clusterParts(source.clusters, other.clusters),
  ];
}

/** Undefined where the hub lacks a Bundle's content. */
export function changesBetween(
  hub: RevisionHub,
  template: Template,
  from: Source,
  to: Source,
): PartChange[] | undefined {
  const sides = [partsOfSource(hub, template, from, to), partsOfSource(hub, template, to, from)];
  const [before, after] = sides.map(
    (parts) => parts && new Map(parts.map((part) => [`${part.role} ${identityOf(part.ref)}`, part])),
  );
  if (!before || !after) return undefined;
  return [...new Map([...after, ...before])]
    .map(([key, { role, ref }]) => ({ role, ref, before: before.get(key), after: after.get(key) }))
    .filter((change) => change.before?.version !== change.after?.version);
}
