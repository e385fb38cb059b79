import type { Static } from "@sinclair/typebox";
import type { ConditionDraft } from "../meta/conditions.ts";
import { dig, type JsonObject, parseJson } from "../meta/json.ts";
import { identityOf, keyOf, type Manifest, type ObjectRef, refOf } from "../meta/objects.ts";
import { cause } from "./cause-schema.ts";
import { conditionColumn, defineKind } from "./crd.ts";
import { edit } from "./edits.ts";
import {
  anyObject,
  atomic,
  conditions,
  flag,
  health,
  int32,
  list,
  type ObjectOf,
  opt,
  struct,
  text,
} from "./schema.ts";

const content = struct({
  hash: text({ description: "Names manifests that the hub stores once for all clusters." }),
  edits: opt(list(edit), "What differs in this cluster."),
});

const bundle = struct({
  defaultNamespace: opt(text(), "For namespaced manifests that name none. It is created where it is missing."),
  confined: opt(flag(), "The agent refuses any object that is not in the default namespace."),
});

const spec = struct({
  workload: opt(struct({ manifests: opt(list(anyObject)), content: opt(content) }), "Manifests, inline or by name."),
  bundle: opt(bundle, "Set where the manifests are a Bundle's: they are applied in phases, and Helm's hooks run."),
  suspendDispatching: opt(flag(), "Nothing is applied, repaired or pruned. Status flows, and deletion goes ahead."),
  preserveResourcesOnDeletion: opt(flag(), "When the Work is deleted, its objects stay, unmanaged."),
  reportEndpointsOf: opt(text(), "The namespace/name of a delivered Service, whose EndpointSlices the agent reports."),
  serviceAccountName: opt(
    text({ maxLength: 253, pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$" }),
    "The agent writes each object as this ServiceAccount of the object's namespace, and refuses cluster-scoped ones.",
  ),
});
export type WorkSpec = Static<typeof spec>;

/** What an agent states in its Hello if it honours `serviceAccountName`. An older one would write with its own rights. */
export const ACCOUNT_CAPABILITY = "service-account";

/** The account that a spec names. Most name none, and are not parsed to find that out. */
export function accountIn(specJson: string): string | undefined {
  return specJson.includes('"serviceAccountName"') ? parseJson<WorkSpec>(specJson).serviceAccountName : undefined;
}

/** The Service whose endpoints a spec asks for. */
export function endpointsAskedIn(specJson: string): string | undefined {
  return specJson.includes('"reportEndpointsOf"') ? parseJson<WorkSpec>(specJson).reportEndpointsOf : undefined;
}

/** The manifests of a spec that say which object they are. A hand-written Work may hold others. */
export function manifestsIn({ workload }: WorkSpec): Manifest[] {
  const isWellFormed = (raw: JsonObject): raw is Manifest =>
    [raw.apiVersion, raw.kind, dig(raw, "metadata", "name")].every((part) => typeof part === "string");
  return workload?.manifests?.filter(isWellFormed) ?? [];
}

/** The manifest of the object with this identity. */
export function manifestIn(spec: WorkSpec, identity: string): Manifest | undefined {
  return manifestsIn(spec).find((manifest) => identityOf(refOf(manifest)) === identity);
}

/** The objects that these Works put in their cluster, for people. */
export function objectsOf(specs: readonly WorkSpec[]): string[] {
  const manifests = specs.flatMap(({ workload }) => workload?.manifests ?? []);
  return manifests.map((manifest) => {
    const [namespace, name] = ["namespace", "name"].map((field) => String(dig(manifest, "metadata", field) ?? ""));
    return `${manifest.kind} ${keyOf({ namespace, name: name ?? "" })}`;
  });
}

const manifestStatus = struct({
  identifier: struct({
    ordinal: int32(),
    group: opt(text()),
    version: text(),
    kind: text(),
    resource: text(),
    namespace: opt(text()),
    name: text(),
  }),
  health: opt(health),
  status: opt(anyObject),
  observed: opt(flag(), "The member's own controller has seen the object's latest generation."),
  problem: opt(text(), "Why a script or rule could not judge the object, whose health is then Unknown."),
  truncated: opt(flag(), "The status was too large, so its largest fields are left out."),
  causes: opt(list(cause), "Why its pods do not run, the commonest first."),
});
export type ManifestStatus = Static<typeof manifestStatus>;

/** The object that a member's status is about. */
export function reportedRef({ identifier }: ManifestStatus): ObjectRef & { readonly namespace: string } {
  const { group, version, kind, namespace = "", name } = identifier;
  return { apiVersion: group ? `${group}/${version}` : version, kind, namespace, name };
}

const tally = struct({ healthy: int32(), progressing: int32(), unhealthy: int32(), unknown: int32() });
export type Tally = Static<typeof tally>;

const status = struct({
  conditions: opt(conditions),
  manifestStatuses: opt(list(manifestStatus), "One entry for each object that the Work owns, unless there is a tally."),
  tally: opt(
    tally,
    "A Bundle's objects by health. Listed are then only data, workloads and the first that are not healthy.",
  ),
  heldVersion: opt(
    text({ description: "While the Work is held back: what the agent keeps instead. towline.dev/release names it." }),
  ),
});

const schema = struct(
  { spec, status: opt(atomic(status)) },
  { description: "Manifests for the cluster in whose execution namespace this lies." },
);

export type Work = ObjectOf<typeof schema>;
export type WorkStatus = NonNullable<Work["status"]>;

/** A Work's status as its agent sends it. The hub adds the transition times. */
export interface ReportedStatus {
  readonly conditions: readonly ConditionDraft[];
  readonly manifestStatuses: ManifestStatus[];
  readonly tally?: Tally | undefined;
  readonly heldVersion?: string | undefined;
}

/** How many of its last specs a Work's lineage names. */
export const MAX_LINEAGE = 32;

export const WORKS = defineKind({
  apiVersion: "work.karmada.io/v1alpha1",
  kind: "Work",
  plural: "works",
  namespaced: true,
  shortNames: ["wk"],
  schema,
  columns: [
    { name: "Workload-Kind", jsonPath: ".spec.workload.manifests[*].kind" },
    conditionColumn("Applied"),
    { name: "Message", jsonPath: '.status.conditions[?(@.type=="Applied")].message', priority: 1 },
  ],
});

/** Whether a manifest, if it holds a typo, could stand for this object. A typo must not delete what the manifest made. */
export function mightMean(raw: unknown, object: { readonly kind: string; readonly name: string }): boolean {
  const [name, kind] = [dig(raw, "metadata", "name"), dig(raw, "kind")];
  if (typeof name === "string" && name !== "") return name === object.name;
  return typeof kind !== "string" || kind === "" || kind === object.kind;
}
