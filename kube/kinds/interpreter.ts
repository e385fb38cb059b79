import { Label } from "../api/keys.ts";
import { type Retain, retainOf } from "../api/retain.ts";
import { groupKind, type KubeObject, type Manifest } from "../meta/objects.ts";
import { apiService, webhookConfiguration } from "./ca-bundle.ts";
import { clusterRole } from "./cluster-role.ts";
import { configMap } from "./config-map.ts";
import { cronJob } from "./cron-job.ts";
import { customResourceDefinition } from "./custom-resource-definition.ts";
import { daemonSet } from "./daemon-set.ts";
import { shippedLayer } from "./declared/shipped.ts";
import { deployment } from "./deployment.ts";
import { endpointSlice, endpoints } from "./endpoints.ts";
import { generic } from "./generic.ts";
import { horizontalPodAutoscaler } from "./horizontal-pod-autoscaler.ts";
import { ingress } from "./ingress.ts";
import { job } from "./job.ts";
import { type Layer, layered } from "./layers.ts";
import { namespace } from "./namespace.ts";
import { persistentVolume } from "./persistent-volume.ts";
import { persistentVolumeClaim } from "./persistent-volume-claim.ts";
import { pod } from "./pod.ts";
import { podDisruptionBudget } from "./pod-disruption-budget.ts";
import { replicaSet } from "./replica-set.ts";
import type { KindRules } from "./rules.ts";
import { secret } from "./secret.ts";
import { service } from "./service.ts";
import { serviceAccount } from "./service-account.ts";
import { statefulSet } from "./stateful-set.ts";

/**
 * This folder holds all that Towline knows of particular kinds: replicas, dependencies, what belongs to the hub or to
 * the member, health, and how statuses add up. `rules.ts` lists the questions, and each kind answers them in its own
 * file. The rest of the code asks the Interpreter that it was handed, and never compares a kind's name.
 */

/** The hub installs admission policies of its own. */
const admissionPolicy: KindRules = {
  ...generic,
  phase: "admission",
  isReserved: ({ name }) => name.endsWith(".towline.dev"),
};
const event: KindRules = { ...generic, isReserved: () => true, isDisposable: true };
/** Their status on the hub is the service controller's, and no sum of members'. */
const multiClusterService: KindRules = { health: generic.health };

/** What must be there before the first pod is admitted, or the first binding. */
const groundwork: KindRules = { ...generic, phase: "accounts" };
const binding: KindRules = { ...generic, phase: "configuration" };

/** The Prometheus operator reports on these only behind a feature gate, and only where something selects them. */
const SILENT = new Set(
  ["AlertmanagerConfig", "PodMonitor", "Probe", "PrometheusRule", "ScrapeConfig", "ServiceMonitor"].map(
    (kind) => `${kind}.monitoring.coreos.com`,
  ),
);
const silent: KindRules = { ...generic, mayStaySilent: true };

const BUILT_IN = new Map<string, KindRules>([
  ["APIService.apiregistration.k8s.io", apiService],
  ["ClusterRole.rbac.authorization.k8s.io", clusterRole],
  ["ClusterRoleBinding.rbac.authorization.k8s.io", binding],
  ["ConfigMap", configMap],
  ["CronJob.batch", cronJob],
  ["CustomResourceDefinition.apiextensions.k8s.io", customResourceDefinition],
  ["DaemonSet.apps", daemonSet],
  ["Deployment.apps", deployment],
  ["EndpointSlice.discovery.k8s.io", endpointSlice],
  ["Endpoints", endpoints],
  ["Event", event],
  ["Event.events.k8s.io", event],
  ["HorizontalPodAutoscaler.autoscaling", horizontalPodAutoscaler],
  ["Ingress.networking.k8s.io", ingress],
  ["Job.batch", job],
  ["Lease.coordination.k8s.io", { ...generic, isLocal: true }],
  ["LimitRange", groundwork],
  ["MutatingWebhookConfiguration.admissionregistration.k8s.io", webhookConfiguration],
  ["Namespace", namespace],
  ["NetworkPolicy.networking.k8s.io", groundwork],
  ["PersistentVolume", persistentVolume],
  ["PersistentVolumeClaim", persistentVolumeClaim],
  ["Pod", pod],
  ["PodDisruptionBudget.policy", podDisruptionBudget],
  ["PriorityClass.scheduling.k8s.io", groundwork],
  ["ReplicaSet.apps", replicaSet],
  ["ResourceQuota", groundwork],
  ["Role.rbac.authorization.k8s.io", groundwork],
  ["RoleBinding.rbac.authorization.k8s.io", binding],
  ["RuntimeClass.node.k8s.io", groundwork],
  ["Secret", secret],
  ["Service", service],
  ["ServiceAccount", serviceAccount],
  ["ServiceExport.multicluster.x-k8s.io", multiClusterService],
  ["ServiceImport.multicluster.x-k8s.io", multiClusterService],
  ["StatefulSet.apps", statefulSet],
  ["StorageClass.storage.k8s.io", groundwork],
  ["ValidatingAdmissionPolicy.admissionregistration.k8s.io", admissionPolicy],
  ["ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", admissionPolicy],
  ["ValidatingWebhookConfiguration.admissionregistration.k8s.io", webhookConfiguration],
]);

type KindName = Pick<Manifest, "apiVersion" | "kind">;

/** The layers that it has for a kind. It must give the very same Layer objects for as long as they hold. */
export type RuleSource = (type: KindName) => Layer | readonly Layer[] | undefined;

/** The rules made of one sequence of layers, and of the sequences that go on from it. */
interface Stack {
  rules?: KindRules;
  readonly next: WeakMap<object, Stack>;
}

function stackOn({ next }: Stack, key: object): Stack {
  const stack = next.get(key) ?? { next: new WeakMap() };
  next.set(key, stack);
  return stack;
}

/** Shared, since caches that are keyed by a revision may outlive an Interpreter. */
let lastRevision = 0;

/** Answers what is special about a kind. Each program makes one, and hands it to its parts. */
export class Interpreter {
  readonly #sources: RuleSource[] = [];
  readonly #stacks: Stack = { next: new WeakMap() };
  readonly #handlers = new Set<(kind: string) => void>();
  #revision = 0;

  /** A layer's origin gives its rank. Among equals, the first wins. */
  addSource(source: RuleSource): void {
    this.#sources.push(source);
  }

  /** Rises with each change of a script or rule, so that what was worked out from their answers can be keyed by it. */
  get revision(): number {
    return this.#revision;
  }

  /** A source calls this once it gives other layers for a kind, such as `Widget.example.com`. */
  changed(kind: string): void {
    this.#revision = ++lastRevision;
    for (const handler of this.#handlers) handler(kind);
  }

  subscribe(handler: (kind: string) => void, signal?: AbortSignal): void {
    this.#handlers.add(handler);
    signal?.addEventListener("abort", () => this.#handlers.delete(handler), { once: true });
  }

  /** The same object for as long as the kind's layers are the same. */
  rulesOf(type: KindName): KindRules {
    const kind = groupKind(type);
    const base = BUILT_IN.get(kind) ?? (SILENT.has(kind) ? silent : generic);
    const shipped = shippedLayer(kind);
    let layers: readonly Layer[] | undefined = shipped && [shipped];
    for (const source of this.#sources) {
      const found = source(type);
      if (found) layers = (layers ?? []).concat(found);
    }
    // Some of the built-in kinds are defined by CRDs, which have nothing to add.
    if (BUILT_IN.has(kind)) layers = layers?.filter(({ origin }) => origin.type !== "crd");
    if (!layers?.length) return base;
    const stack = layers.reduce(stackOn, stackOn(this.#stacks, base));
    stack.rules ??= layered(base, layers);
    return stack.rules;
  }

  /** Whether a withdrawal leaves the object in its member. Where it and its Work disagree, it stays. */
  isRetained(manifest: KubeObject, byWork: Retain | undefined): boolean {
    const said = [retainOf(manifest), byWork];
    const isProtected = manifest.metadata.labels?.[Label.deletionProtected] === "Always";
    return said.includes("true") || (!said.includes("false") && (this.rulesOf(manifest).holdsData || isProtected));
  }

  /** Whether a withdrawal that deletes the object must first detach the claims that it owns. */
  sparesClaims(manifest: Manifest, byWork: Retain | undefined): boolean {
    return (retainOf(manifest) ?? byWork) !== "false" && Boolean(this.rulesOf(manifest).mayOwnClaims?.(manifest));
  }
}
