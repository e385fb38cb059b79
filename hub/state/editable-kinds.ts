import { CLUSTER_ROLES } from "../../kube/client/builtin.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { groupKind, type KubeObject, splitApiVersion } from "../../kube/meta/objects.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { Uses } from "./state.ts";

export interface PolicyRule {
  readonly apiGroups?: readonly string[];
  readonly resources?: readonly string[];
  readonly resourceNames?: readonly string[];
  readonly verbs: readonly string[];
}

export interface ClusterRole extends KubeObject {
  rules?: readonly PolicyRule[] | null;
  aggregationRule?: unknown;
}

/** A policy changes, removes and makes copies, so to write a kind is to hold all three. */
const WRITE_VERBS = ["update", "delete", "create"] as const;
export type WriteVerb = (typeof WRITE_VERBS)[number];

const writing = (group: string, ...resources: string[]): PolicyRule => ({
  apiGroups: [group],
  resources,
  verbs: WRITE_VERBS,
});

const STOCK_ROLE = "system:aggregate-to-edit";
/** What Kubernetes puts in that role. The API server makes it again only when it restarts. */
const STOCK_RULES = [
  writing("", "configmaps", "events", "persistentvolumeclaims", "pods", "replicationcontrollers"),
  writing("", "secrets", "serviceaccounts", "services"),
  writing("apps", "daemonsets", "deployments", "replicasets", "statefulsets"),
  writing("autoscaling", "horizontalpodautoscalers"),
  writing("batch", "cronjobs", "jobs"),
  writing("coordination.k8s.io", "leases"),
  writing("networking.k8s.io", "ingresses", "networkpolicies"),
  writing("policy", "poddisruptionbudgets"),
  writing("resource.k8s.io", "resourceclaims", "resourceclaimtemplates"),
];
/** The templates that the hub's own role adds to `edit`. They count while that role is being installed too. */
const OWN_RULES = [
  writing("multicluster.x-k8s.io", "serviceexports", "serviceimports"),
  writing("towline.dev", "bundles"),
];

/**
 * The rules that `edit` has, or will have once it is aggregated. They are read from the roles that it is made of as
 * well, so a late controller or a deleted role takes nothing away. An `edit` that was written by hand is taken as it is.
 */
export function rulesOfEdit(roles: readonly ClusterRole[]): readonly PolicyRule[] {
  const named = (name: string): ClusterRole | undefined => roles.find(({ metadata }) => metadata.name === name);
  const edit = named("edit");
  if (edit?.rules?.length && !edit.aggregationRule) return edit.rules;
  const parts = roles.filter(
    ({ metadata }) => metadata.labels?.["rbac.authorization.k8s.io/aggregate-to-edit"] === "true",
  );
  const fallback = named(STOCK_ROLE) ? [] : STOCK_RULES;
  return [...[edit, ...parts].flatMap((role) => role?.rules ?? []), ...fallback, ...OWN_RULES];
}

/** The first verb of writing that the rules do not grant on every object of the resource. */
export function missingVerb(
  rules: readonly PolicyRule[],
  { apiVersion, plural }: Pick<Resource, "apiVersion" | "plural">,
): WriteVerb | undefined {
  const { group } = splitApiVersion(apiVersion);
  const covers = (values: readonly string[] | undefined, value: string): boolean =>
    values?.some((each) => each === value || each === "*") ?? false;
  const fitting = rules.filter(
    (rule) => covers(rule.apiGroups, group) && covers(rule.resources, plural) && !rule.resourceNames?.length,
  );
  return WRITE_VERBS.find((verb) => !fitting.some(({ verbs }) => covers(verbs, verb)));
}

/** The namespaced kinds that the hub's `edit` role can write. */
export class EditableKinds {
  /** Until this has synced, only the stock kinds are known. */
  readonly roles: Informer<ClusterRole>;
  readonly #discovery: Discovery;
  readonly #listeners = new Set<() => void>();
  #rules: readonly PolicyRule[] = [];
  /** By group and kind, the verb that `edit` lacks, or null for none. A kind that it cannot even update is left out. */
  #lacking: Record<string, WriteVerb | null> = {};

  /** Starts at once, and stops with the client's signal. */
  constructor({ client, log, discovery, watches }: Uses<"discovery" | "watches">) {
    this.#discovery = discovery;
    this.roles = new Informer<ClusterRole>(client, CLUSTER_ROLES, { log, watches });
    this.roles.subscribe(() => this.#onRoles(), client.signal);
    discovery.onChange(() => this.#refresh(), client.signal);
    this.#onRoles();
  }

  /** The version does not matter. False for a cluster-scoped kind, and for one that the hub does not serve. */
  isEditable(type: { apiVersion: string; kind: string }): boolean {
    return this.missingVerb(type) === undefined;
  }

  /** A verb that `edit` lacks on the kind. Undefined if the kind is editable. */
  missingVerb(type: { apiVersion: string; kind: string }): WriteVerb | undefined {
    const kind = groupKind(type);
    return Object.hasOwn(this.#lacking, kind) ? (this.#lacking[kind] ?? undefined) : "update";
  }

  /** Calls the listener whenever an answer has changed, until `signal` ends. */
  onChange(listener: () => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.#listeners.add(listener);
    signal.addEventListener("abort", () => this.#listeners.delete(listener), { once: true });
  }

  #onRoles(): void {
    const rules = rulesOfEdit(this.roles.list());
    if (jsonEqual(rules, this.#rules)) return;
    this.#rules = rules;
    this.#refresh();
  }

  #refresh(): void {
    const lacking = Object.fromEntries(
      [...this.#discovery.served.values()]
        .flat()
        .filter(({ namespaced }) => namespaced)
        .map((resource) => [groupKind(resource), missingVerb(this.#rules, resource) ?? null] as const)
        .filter(([, verb]) => verb !== "update"),
    );
    if (jsonEqual(lacking, this.#lacking)) return;
    this.#lacking = lacking;
    for (const listener of this.#listeners) listener();
  }
}
