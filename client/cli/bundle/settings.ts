// What the flags of `bundle apply` and `bundle diff` make of a Bundle and its policy. What no flag names stays as it is.

import { type Command, InvalidArgumentError, Option } from "commander";
import type { Bundle, BundleSpec } from "../../../kube/api/bundle.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import type { ClusterAffinity } from "../../../kube/api/placement.ts";
import type { PropagationPolicy } from "../../../kube/api/propagation-policy.ts";
import { groupKind, type Manifest, type StringMap } from "../../../kube/meta/objects.ts";
import { parseSelector } from "../../../kube/meta/selectors.ts";
import { collectList } from "../../../kube/program/flags.ts";
import type { Target } from "./target.ts";

export interface SettingFlags {
  readonly clusters?: readonly string[];
  readonly selector?: string;
  readonly allClusters?: boolean;
  readonly dependsOn?: readonly string[];
  readonly kinds?: readonly string[];
  readonly adopt?: boolean;
  readonly substitute?: boolean;
}

function collectKinds(text: string, earlier?: readonly string[]): string[] {
  const kinds = collectList(text, earlier);
  if (kinds.every((each) => /^[A-Z][A-Za-z0-9]*(\.[a-z0-9][-a-z0-9.]*)?$/.test(each))) return kinds;
  throw new InvalidArgumentError("Expected KIND.GROUP, such as Role.rbac.authorization.k8s.io.");
}

export function withSettingOptions(command: Command): Command {
  const clusters = new Option("--clusters <names>", "place it in these clusters").argParser<string[]>(collectList);
  return command
    .addOption(clusters.conflicts(["selector", "allClusters"]))
    .addOption(new Option("-l, --selector <labels>", "place it in clusters with these labels").conflicts("allClusters"))
    .option("--all-clusters", "place it in every cluster")
    .option("--depends-on <bundles>", 'in each cluster, wait until these are healthy; "" for none', collectList)
    .option("--kinds <kinds>", 'further kinds that a namespaced Bundle may hold; "" for none', collectKinds)
    .option("--adopt", "take over objects that exist already, such as a running Helm release's")
    .option("--no-adopt", "stop taking them over")
    .option("--substitute", "replace cluster variables in the manifests")
    .option("--no-substitute", "stop replacing them");
}

/** The clusters that the flags ask for, if they ask. An empty value, as from an unset shell variable, never means all. */
export function affinityOf({ clusters, selector, allClusters }: SettingFlags): ClusterAffinity | undefined {
  if (clusters?.length === 0) throw new Error("--clusters names no cluster");
  if (clusters) return { clusterNames: [...new Set(clusters)].sort() };
  if (selector === undefined) return allClusters ? {} : undefined;
  if (!selector.trim()) throw new Error("--selector is empty; for every cluster, use --all-clusters");
  return { labelSelector: parseSelector(selector) } as ClusterAffinity;
}

/** A kind that is named without its group takes the one that the manifests give it, if they give only one. */
export function withGroup(kind: string, manifests: readonly Manifest[]): string {
  const [only, second] = new Set(manifests.filter((each) => each.kind === kind).map(groupKind));
  return only && !second ? only : kind;
}

function kindOf(text: string): NonNullable<BundleSpec["kinds"]>[number] {
  const [kind = "", ...group] = text.split(".");
  return group.length > 0 ? { group: group.join("."), kind } : { kind };
}

function told<T>(given: readonly T[] | undefined, stored: T[] | undefined): T[] | undefined {
  if (!given) return stored;
  return given.length > 0 ? [...given] : undefined;
}

function annotationsWith(stored: StringMap | undefined, substitute: boolean | undefined): StringMap | undefined {
  if (substitute === undefined) return stored;
  const { [Annotation.substitute]: _, ...others } = stored ?? {};
  if (substitute) return { ...others, [Annotation.substitute]: "true" };
  return Object.keys(others).length > 0 ? others : undefined;
}

/** The Bundle as it is to be stored. */
export function nextBundle(
  { ref: { apiVersion, kind, namespace, name } }: Target,
  stored: Bundle | undefined,
  { content, defaultNamespace }: Pick<BundleSpec, "content" | "defaultNamespace">,
  flags: SettingFlags,
): Bundle {
  const annotations = annotationsWith(stored?.metadata.annotations, flags.substitute);
  const spec = {
    ...stored?.spec,
    manifests: undefined,
    content,
    ...(!namespace && { defaultNamespace }),
    dependsOn: told(flags.dependsOn && [...new Set(flags.dependsOn)], stored?.spec.dependsOn),
    kinds: told(flags.kinds?.map(kindOf), stored?.spec.kinds),
  };
  const metadata = { ...stored?.metadata, namespace: namespace || undefined, name, annotations };
  return { ...stored, apiVersion, kind, metadata, spec };
}

/** The Bundle's own policy as it is to be stored. Undefined where the flags say nothing of it. */
export function nextPolicy(
  { ref, policyRef: { apiVersion, kind, namespace, name } }: Target,
  stored: PropagationPolicy | undefined,
  flags: SettingFlags,
): PropagationPolicy | undefined {
  const clusterAffinity = affinityOf(flags);
  if (!clusterAffinity && flags.adopt === undefined) return undefined;
  if (!clusterAffinity && !stored) {
    throw new Error(
      "adoption is a policy's setting: add --clusters, --selector or --all-clusters, " +
        "or set conflictResolution in the policy that places the Bundle",
    );
  }
  const policy = stored ?? {
    apiVersion,
    kind,
    metadata: { namespace: namespace || undefined, name, annotations: { [Annotation.policyOfBundle]: ref.name } },
    spec: { resourceSelectors: [{ apiVersion: ref.apiVersion, kind: ref.kind, name: ref.name }] },
  };
  const spec: PropagationPolicy["spec"] = { ...policy.spec };
  if (clusterAffinity) spec.placement = { ...spec.placement, clusterAffinities: undefined, clusterAffinity };
  if (flags.adopt !== undefined) spec.conflictResolution = flags.adopt ? "Overwrite" : "Abort";
  return { ...policy, spec };
}
