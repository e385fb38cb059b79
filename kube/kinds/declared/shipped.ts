import type { KindRuleSpec } from "../../api/kind-rule.ts";
import type { Layer } from "../layers.ts";
import { layerOf } from "./answers.ts";
import { argoRollout } from "./shipped/argo-rollout.ts";
import { argoWorkflow } from "./shipped/argo-workflow.ts";
import { certificate } from "./shipped/certificate.ts";
import { flinkDeployment } from "./shipped/flink-deployment.ts";
import { fluxHelmRelease } from "./shipped/flux-helm-release.ts";
import { fluxKustomization } from "./shipped/flux-kustomization.ts";
import { gateway } from "./shipped/gateway.ts";
import { httpRoute } from "./shipped/http-route.ts";
import { knativeService } from "./shipped/knative-service.ts";
import { kruiseCloneSet } from "./shipped/kruise-clone-set.ts";
import { kruiseStatefulSet } from "./shipped/kruise-stateful-set.ts";
import { pyTorchJob } from "./shipped/pytorch-job.ts";
import { rayCluster } from "./shipped/ray-cluster.ts";
import { rayJob } from "./shipped/ray-job.ts";
import { sparkApplication } from "./shipped/spark-application.ts";
import { volcanoJob } from "./shipped/volcano-job.ts";

/** Each has a file in `shipped/` by this name, with its cases beside it. Each covers every version of its kind. */
export const SHIPPED: Readonly<Record<string, KindRuleSpec>> = {
  "argo-rollout": argoRollout,
  "argo-workflow": argoWorkflow,
  certificate,
  "flink-deployment": flinkDeployment,
  "flux-helm-release": fluxHelmRelease,
  "flux-kustomization": fluxKustomization,
  gateway,
  "http-route": httpRoute,
  "knative-service": knativeService,
  "kruise-clone-set": kruiseCloneSet,
  "kruise-stateful-set": kruiseStatefulSet,
  "pytorch-job": pyTorchJob,
  "ray-cluster": rayCluster,
  "ray-job": rayJob,
  "spark-application": sparkApplication,
  "volcano-job": volcanoJob,
};

const BY_KIND = new Map(
  Object.entries(SHIPPED).map(([name, spec]) => [`${spec.target.kind}.${spec.target.group}`, { name, spec }]),
);
const layers = new Map<string, Layer>();

/** The rule that we ship for a kind, such as `Rollout.argoproj.io`. It is put together when it is first asked for. */
export function shippedLayer(kind: string): Layer | undefined {
  const rule = BY_KIND.get(kind);
  if (rule && !layers.has(kind)) layers.set(kind, layerOf({ type: "shipped", name: rule.name }, rule.spec));
  return layers.get(kind);
}
