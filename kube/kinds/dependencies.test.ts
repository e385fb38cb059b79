import { expect, test } from "vitest";
import { Interpreter } from "./interpreter.ts";

const interpreter = new Interpreter();

const claim = (name: string) => ({ name, persistentVolumeClaim: { claimName: name } });
const busy = {
  serviceAccountName: "runner",
  imagePullSecrets: [{ name: "pull" }, {}],
  initContainers: [{ envFrom: [{ configMapRef: { name: "init" } }, { secretRef: { name: "pull" } }] }],
  containers: [{ env: [{ value: "x" }, { valueFrom: { secretKeyRef: { name: "env" } } }] }],
  volumes: [
    { projected: { sources: [{ configMap: { name: "kube-root-ca.crt" } }, { secret: { name: "projected" } }] } },
    { csi: { nodePublishSecretRef: { name: "csi" } } },
    { rbd: { secretRef: { name: "rbd" } } },
    claim("data"),
  ],
};

test.each([
  {
    apiVersion: "batch/v1",
    kind: "CronJob",
    spec: { jobTemplate: { spec: { template: { spec: busy } } } },
    needs: [
      "ConfigMap init",
      ...["csi", "env", "projected", "pull", "rbd"].map((name) => `Secret ${name}`),
      "ServiceAccount runner",
      "PersistentVolumeClaim data",
    ],
  },
  { apiVersion: "v1", kind: "Pod", spec: { serviceAccountName: "default" }, needs: [] },
  { apiVersion: "apps/v1", kind: "Deployment", spec: { template: { spec: { volumes: "odd" } } }, needs: [] },
  {
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    spec: {
      template: { spec: { volumes: [claim("own"), claim("shared")] } },
      volumeClaimTemplates: [{ metadata: { name: "own" } }],
    },
    needs: ["PersistentVolumeClaim shared"],
  },
  {
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    spec: { tls: [{ secretName: "tls" }, {}] },
    needs: ["Secret tls"],
  },
])("the dependencies of a $kind", ({ needs, ...object }) => {
  const found = interpreter.rulesOf(object).dependencies?.({ ...object, metadata: { namespace: "shop", name: "web" } });
  expect(found?.map(({ namespace, kind, name }) => `${namespace}: ${kind} ${name}`)).toEqual(
    needs.map((each) => `shop: ${each}`),
  );
});
