import { linksOf, type WorkEntry } from "../../hub/model/work.ts";
import type { Content } from "../../kube/api/content.ts";
import { executionNamespace, Finalizer } from "../../kube/api/keys.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { hashJson } from "../../kube/meta/json.ts";
import { deployment } from "./manifests.ts";
import type { Json } from "./server.ts";

/** Objects as a hub holds them, for tests of its pure decisions. */

/** What every Cluster here serves. */
export const APIS = [
  { groupVersion: "apps/v1", resources: [{ kind: "Deployment" }] },
  {
    groupVersion: "v1",
    resources: ["ConfigMap", "PersistentVolumeClaim", "Namespace", "Service"].map((kind) => ({ kind })),
  },
  { groupVersion: "example.com/v1", resources: [{ kind: "Widget" }] },
  { groupVersion: "batch/v1", resources: [{ kind: "Job" }] },
  { groupVersion: "rbac.authorization.k8s.io/v1", resources: [{ kind: "ClusterRole" }] },
];

/** A Cluster that is enrolled and Ready. */
export function cluster(name: string, metadata: Json = {}, spec: Json = {}): Json {
  return {
    apiVersion: "cluster.karmada.io/v1alpha1",
    kind: "Cluster",
    metadata: { name, ...metadata },
    spec: { id: name, registrationId: name, ...spec },
    status: { apiEnablements: APIS, conditions: [{ type: "Ready", status: "True" }] },
  };
}

export function claim(name: string, annotations?: Json): Json {
  return {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { namespace: "shop", name, annotations },
    spec: {},
  };
}

/** A Deployment in `shop` that mounts these ConfigMaps and claims. */
export function mounting(name: string, ...objects: Json[]): Json {
  const workload = deployment("shop", name);
  workload.spec.template.spec.volumes = objects.map(({ kind, metadata: { name } }) =>
    kind === "ConfigMap" ? { name, configMap: { name } } : { name, persistentVolumeClaim: { claimName: name } },
  );
  return workload;
}

export function workEntry(spec: Json, metadata: Json = {}, status?: Json, content?: Content): WorkEntry {
  return {
    metadata: {
      namespace: executionNamespace("a"),
      name: "work",
      generation: 1,
      finalizers: [Finalizer.work],
      ...metadata,
    },
    specJson: JSON.stringify(spec),
    specHash: hashJson(spec),
    status,
    ...linksOf(new Interpreter(), spec, content),
  };
}
