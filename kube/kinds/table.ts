import { groupKind } from "../meta/objects.ts";
import { clusterRole } from "./cluster-role.ts";
import { cronJob } from "./cron-job.ts";
import { customResourceDefinition } from "./custom-resource-definition.ts";
import { daemonSet } from "./daemon-set.ts";
import { deployment } from "./deployment.ts";
import { generic } from "./generic.ts";
import { horizontalPodAutoscaler } from "./horizontal-pod-autoscaler.ts";
import { ingress } from "./ingress.ts";
import { job } from "./job.ts";
import { multiClusterService } from "./multi-cluster-service.ts";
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

const KINDS = new Map<string, KindRules>([
  ["ClusterRole.rbac.authorization.k8s.io", clusterRole],
  ["CronJob.batch", cronJob],
  ["CustomResourceDefinition.apiextensions.k8s.io", customResourceDefinition],
  ["DaemonSet.apps", daemonSet],
  ["Deployment.apps", deployment],
  ["HorizontalPodAutoscaler.autoscaling", horizontalPodAutoscaler],
  ["Ingress.networking.k8s.io", ingress],
  ["Job.batch", job],
  ["Namespace", namespace],
  ["PersistentVolume", persistentVolume],
  ["PersistentVolumeClaim", persistentVolumeClaim],
  ["Pod", pod],
  ["PodDisruptionBudget.policy", podDisruptionBudget],
  ["ReplicaSet.apps", replicaSet],
  ["Secret", secret],
  ["Service", service],
  ["ServiceAccount", serviceAccount],
  ["ServiceExport.multicluster.x-k8s.io", multiClusterService],
  ["ServiceImport.multicluster.x-k8s.io", multiClusterService],
  ["StatefulSet.apps", statefulSet],
]);

export function rulesFor(type: { apiVersion: string; kind: string }): KindRules {
  return KINDS.get(groupKind(type)) ?? generic;
}
