import { groupKind } from "../objects.ts";
import { cronJob } from "./cron-job.ts";
import { customResourceDefinition } from "./custom-resource-definition.ts";
import { daemonSet } from "./daemon-set.ts";
import { deployment } from "./deployment.ts";
import { generic } from "./generic.ts";
import { ingress } from "./ingress.ts";
import { job } from "./job.ts";
import { namespace } from "./namespace.ts";
import { pod } from "./pod.ts";
import { replicaSet } from "./replica-set.ts";
import type { KindRules } from "./rules.ts";
import { statefulSet } from "./stateful-set.ts";

const KINDS = new Map<string, KindRules>([
  ["CustomResourceDefinition.apiextensions.k8s.io", customResourceDefinition],
  ["Deployment.apps", deployment],
  ["Namespace", namespace],
  ["CronJob.batch", cronJob],
  ["DaemonSet.apps", daemonSet],
  ["Ingress.networking.k8s.io", ingress],
  ["Job.batch", job],
  ["Pod", pod],
  ["ReplicaSet.apps", replicaSet],
  ["StatefulSet.apps", statefulSet],
]);

export function rulesFor(type: { apiVersion: string; kind: string }): KindRules {
  return KINDS.get(groupKind(type)) ?? generic;
}
