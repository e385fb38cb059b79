import { HUB_INFO } from "../../../kube/api/join.ts";
import { VERBS } from "../../../kube/api/proxy.ts";
import { APPROVE_VERB } from "../../../kube/api/rollout.ts";
import { CLUSTER_ROLES } from "../../../kube/client/builtin.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import type { PolicyRule as Rule } from "../../state/editable-kinds.ts";
import type { Fixture } from "./controller.ts";

const ROLES: Resource<Manifest> = { ...CLUSTER_ROLES, kind: "Role", plural: "roles", namespaced: true };
const ROLE_BINDINGS: Resource<Manifest> = { ...ROLES, kind: "RoleBinding", plural: "rolebindings" };
const READ = ["get", "list", "watch"];
const EDIT = [...READ, "create", "update", "patch", "delete", "deletecollection"];

const SERVICES = { apiGroups: ["multicluster.x-k8s.io"], resources: ["serviceexports", "serviceimports"] };
const MULTI_CLUSTER_SERVICES = { apiGroups: ["networking.karmada.io"], resources: ["multiclusterservices"] };
const AUTOSCALERS = { apiGroups: ["autoscaling.karmada.io"], resources: ["federatedhpas", "cronfederatedhpas"] };
const ROLLOUT_POLICIES = { apiGroups: ["towline.dev"], resources: ["rolloutpolicies"] };
const ROLLOUTS = { apiGroups: ["towline.dev"], resources: ["workloadrollouts"] };
const READ_CLUSTERS: Rule = { apiGroups: ["cluster.karmada.io"], resources: ["clusters"], verbs: READ };
const READ_PLACEMENT: readonly Rule[] = [
  { apiGroups: ["policy.karmada.io"], resources: ["propagationpolicies", "replicaschedulingpolicies"], verbs: READ },
  { apiGroups: ["policy.karmada.io"], resources: ["federatedresourcequotas"], verbs: READ },
  { ...SERVICES, verbs: READ },
  { ...MULTI_CLUSTER_SERVICES, verbs: READ },
  { ...AUTOSCALERS, verbs: READ },
  { apiGroups: ["work.karmada.io"], resources: ["resourcebindings"], verbs: READ },
  { ...ROLLOUT_POLICIES, verbs: READ },
  { ...ROLLOUTS, verbs: READ },
];
/** An override may hold a Secret's data, so only editors, who can read Secrets anyway, can read one. */
const EDIT_POLICIES: Rule = {
  apiGroups: ["policy.karmada.io"],
  resources: ["propagationpolicies", "overridepolicies", "replicaschedulingpolicies"],
  verbs: EDIT,
};

/** So may a Bundle. A ClusterBundle is member-admin power, which no stock role grants. */
const EDIT_BUNDLES: Rule = { apiGroups: ["towline.dev"], resources: ["bundles"], verbs: EDIT };

/** An admission policy lets an autoscaler name only a kind that its author may write. */
const EDIT_AUTOSCALERS: Rule = { ...AUTOSCALERS, verbs: EDIT };

/** Editors steer a rollout through its spec. The hub alone makes one, and writes its status. */
const STEER_ROLLOUTS: readonly Rule[] = [
  { ...ROLLOUT_POLICIES, verbs: EDIT },
  { ...ROLLOUTS, verbs: ["update", "patch"] },
];

/** Logs may show whatever a pod can read, so viewers get none. */
const READ_LOGS: Rule = { apiGroups: ["work.karmada.io"], resources: ["resourcebindings/log"], verbs: ["get"] };

/** Editors cannot write a binding, so the hub asks for a rebalance on their behalf. */
const REBALANCE: Rule = {
  apiGroups: ["work.karmada.io"],
  resources: ["resourcebindings/rebalance"],
  verbs: ["update"],
};

/** Lets its holder send requests to members. It extends no other role, so nobody has it until an admin binds it. */
const PROXY_ROLE: Fixture = {
  resource: CLUSTER_ROLES,
  object: {
    metadata: { name: "towline-proxy" },
    rules: [{ apiGroups: ["cluster.karmada.io"], resources: ["clusters/proxy"], verbs: [...new Set(VERBS.values())] }],
  },
};

/** Lets its holder approve Manual stages. It extends no other role, so that whoever makes a change need not hold it. */
const APPROVER_ROLE: Fixture = {
  resource: CLUSTER_ROLES,
  object: {
    metadata: { name: "towline-approver" },
    rules: [
      { ...ROLLOUT_POLICIES, verbs: READ },
      {
        apiGroups: ["towline.dev"],
        resources: ["workloadrollouts", "clusterworkloadrollouts"],
        verbs: [...READ, "update", "patch", APPROVE_VERB],
      },
    ],
  },
};

/** Lets every user find the hub. hub-info holds its address, its CA certificate and its release, and nothing secret. */
function hubInfoReaders(): Fixture[] {
  const metadata = { namespace: HUB_INFO.namespace, name: "towline-hub-info" };
  const apiGroup = "rbac.authorization.k8s.io";
  const rules = [{ apiGroups: [""], resources: ["configmaps"], resourceNames: [HUB_INFO.name], verbs: ["get"] }];
  const roleRef = { apiGroup, kind: "Role", name: metadata.name };
  const subjects = [{ apiGroup, kind: "Group", name: "system:authenticated" }];
  return [
    { resource: ROLES, object: { metadata, rules } },
    { resource: ROLE_BINDINGS, object: { metadata, roleRef, subjects } },
  ];
}

/**
 * The roles that extend Kubernetes' `view` and `edit`. Neither names Works or Foos: reading one
 * shows Secret data, and writing one is member-admin power.
 *
 * Without templates they name no policies or bindings, for which that hub holds no rights and so could grant none.
 */
export function roleFixtures(keepsTemplates: boolean): Fixture[] {
  const view = keepsTemplates ? [READ_CLUSTERS, ...READ_PLACEMENT] : [READ_CLUSTERS];
  const edit = keepsTemplates
    ? [
        ...view,
        EDIT_POLICIES,
        EDIT_BUNDLES,
        EDIT_AUTOSCALERS,
        ...STEER_ROLLOUTS,
        READ_LOGS,
        REBALANCE,
        { ...SERVICES, verbs: EDIT },
        { ...MULTI_CLUSTER_SERVICES, verbs: EDIT },
      ]
    : view;
  const extending = (into: string, name: string, rules: readonly Rule[]): Fixture => {
    const metadata = { name, labels: { [`rbac.authorization.k8s.io/aggregate-to-${into}`]: "true" } };
    return { resource: CLUSTER_ROLES, object: { metadata, rules } };
  };
  return [
    extending("view", "towline-viewer", view),
    extending("edit", "towline-editor", edit),
    PROXY_ROLE,
    ...(keepsTemplates ? [APPROVER_ROLE] : []),
    ...hubInfoReaders(),
  ];
}
