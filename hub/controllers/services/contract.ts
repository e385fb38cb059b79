import type { ExportFacts } from "../../../kube/api/export-facts.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { SERVICE_IMPORTS } from "../../../kube/api/services.ts";
import { type ConditionDraft, condition, isTrue } from "../../../kube/meta/conditions.ts";
import type { JsonObject } from "../../../kube/meta/json.ts";
import { nameOfKey } from "../../../kube/meta/objects.ts";
import { type Merged, mergeOffers, NO_CONFLICT, someOf } from "./merge.ts";

/** The Multi-Cluster Services contract: which exports count, what each is told, and the ServiceImport that they make. */

/** A cluster that has the ServiceExport. */
export interface Export {
  readonly cluster: string;
  /** Undefined until its agent has reported them. */
  readonly facts: (ExportFacts & { readonly refusal?: string | undefined }) | undefined;
  /** It has been unreachable for so long that its endpoints are withdrawn. */
  readonly isLost?: boolean;
}

export interface Judgement {
  /** Undefined where no export is known to be valid. */
  readonly merged: Merged | undefined;
  /** Valid, Ready and Conflict, by cluster. */
  readonly conditions: ReadonlyMap<string, readonly ConditionDraft[]>;
  /** The clusters whose endpoints an automatic import gets. One that has yet to report is not ruled out. */
  readonly sources: ReadonlySet<string>;
}

function pending(type: string, message: string): ConditionDraft {
  return { type, status: "Unknown", reason: "Pending", message };
}

function validity({ facts }: Export): ConditionDraft {
  if (!facts) return pending("Valid", "The agent has not reported the Service. One of an earlier release never does.");
  if (!facts.service) return condition("Valid", false, "NoService", "The cluster has no Service of this name.");
  return facts.service.type === "ExternalName"
    ? condition("Valid", false, "InvalidServiceType", "A Service of type ExternalName cannot be exported.")
    : condition("Valid", true, "Valid", "The Service can be exported.");
}

function readiness({ facts, isLost }: Export, valid: ConditionDraft): ConditionDraft {
  if (facts?.refusal) return condition("Ready", false, "Failed", `It is not exported: ${facts.refusal}.`);
  if (valid.status === "False") return condition("Ready", false, "Failed", valid.message);
  if (isLost)
    return condition("Ready", false, "Pending", "The cluster is unreachable, so its endpoints are withdrawn.");
  return facts ? condition("Ready", true, "Exported", "The Service is exported.") : pending("Ready", valid.message);
}

/** `exports` come oldest first. A lost cluster still counts in the merge, so an outage changes no import's shape. */
export function judgeExports(exports: readonly Export[]): Judgement {
  const standing = exports.filter((each) => !each.facts?.refusal && validity(each).status !== "False");
  const merged = mergeOffers(
    standing.flatMap(({ cluster, facts }) => (facts?.service ? { ...facts, cluster, service: facts.service } : [])),
  );
  const sources = new Set(standing.map(({ cluster }) => cluster));
  const conditions = exports.map((each): [string, ConditionDraft[]] => {
    const valid = validity(each);
    // An export that does not count learns nothing about the others.
    const conflict = sources.has(each.cluster) ? merged?.conflict : undefined;
    return [each.cluster, [valid, readiness(each, valid), conflict ?? NO_CONFLICT]];
  });
  return { merged, sources, conditions: new Map(conditions) };
}

const NOWHERE = "No cluster has this export. It goes where a policy sends it, or else where the hub sends its Service.";

/** The conditions of the hub's ServiceExport, which stands for its copies in these clusters. The worst of them shows. */
export function summarise({ conditions, merged }: Judgement, clusters: readonly string[]): ConditionDraft[] {
  const summary = (type: string, otherwise: string): ConditionDraft => {
    const all = clusters.flatMap((cluster) => {
      const own = conditions.get(cluster)?.find((each) => each.type === type);
      return own ? { cluster, own } : [];
    });
    const worst = ["False", "Unknown", "True"].flatMap(
      (status) => all.find(({ own }) => own.status === status) ?? [],
    )[0];
    if (!worst) return condition(type, false, otherwise, NOWHERE);
    const alike = all.filter(({ own }) => own.message === worst.own.message).map(({ cluster }) => cluster);
    return { ...worst.own, message: `${someOf(alike)}: ${worst.own.message}` };
  };
  return [summary("Valid", "NoService"), summary("Ready", "Pending"), merged?.conflict ?? NO_CONFLICT];
}

export const EXPORT_STATES = ["ready", "pending", "failed"] as const;

export function stateOf(conditions: readonly ConditionDraft[]): (typeof EXPORT_STATES)[number] {
  if (isTrue(conditions, "Ready")) return "ready";
  return conditions.some(({ reason }) => reason === "Failed") ? "failed" : "pending";
}

/** The ServiceImport that every importer gets. Its agent fills in the addresses and the status, from the annotations. */
export function importOf(service: string, { spec, labels, annotations, clusters, ipFamilies }: Merged): JsonObject {
  const forAgent = { [Annotation.exporters]: clusters.join(","), [Annotation.ipFamilies]: ipFamilies.join(",") };
  return {
    apiVersion: SERVICE_IMPORTS.apiVersion,
    kind: SERVICE_IMPORTS.kind,
    metadata: { ...nameOfKey(service), labels, annotations: { ...annotations, ...forAgent } },
    spec: { ...spec, ports: spec.ports.map(({ name, ...port }) => (name ? { name, ...port } : port)) },
  };
}
