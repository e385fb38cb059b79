import { runToEnd } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import { TestFleet } from "../../support/test-fleet.ts";

export const t = new TestFleet();

export const RBAC = "rbac.authorization.k8s.io/v1";

export function object(apiVersion: string, kind: string, key: string, rest: Json = {}, metadata: Json = {}): Json {
  const [name, namespace] = key.split("/").reverse();
  return { apiVersion, kind, metadata: { namespace, name, ...metadata }, ...rest };
}

/** Without a namespace in its key, a ClusterPropagationPolicy. */
export function policy(key: string, resourceSelectors: Json[], spec: Json = {}): Json {
  const kind = key.includes("/") ? "PropagationPolicy" : "ClusterPropagationPolicy";
  return object("policy.karmada.io/v1alpha1", kind, key, { spec: { resourceSelectors, ...spec } });
}

export const towline = (...args: string[]) =>
  runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: t.hub.cluster.kubeconfig }, ...args);

export const explain = async (...args: string[]) =>
  JSON.parse((await towline("explain", ...args, "-o", "json")).stdout);
