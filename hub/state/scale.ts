import type { ScaleTargetRef } from "../../kube/api/autoscaling.ts";
import { objectPath } from "../../kube/client/resources.ts";
import type { ServedResource } from "../../kube/client/served.ts";
import { TerminalError } from "../../kube/meta/errors.ts";
import { groupKind, type Manifest, mayBeCustom } from "../../kube/meta/objects.ts";
import { isSystemNamespace } from "../model/template.ts";
import { withReplicas } from "../plan/replicas.ts";
import type { Uses } from "./state.ts";

/** The one way in which the hub reads and writes a template's count, which is the only part of a spec that it writes. */

type Ports = Uses<"discovery" | "interpreter">;

export interface Scale {
  readonly resource: ServedResource;
  readonly object: Manifest;
  readonly replicas: number;
}

/** Reads it from the API server. A target that is missing or has no count gives a TerminalError that says so. */
export async function readScale(hub: Ports, namespace: string, target: ScaleTargetRef): Promise<Scale> {
  const refusal = (why: string): Error => new TerminalError("FailedGetScale", `${target.kind} ${target.name} ${why}`);
  const versions = hub.discovery.versionsOf(groupKind(target));
  const resource = versions.find(({ apiVersion }) => apiVersion === target.apiVersion) ?? versions[0];
  if (!resource) throw refusal(`is of a kind that the hub does not serve in ${target.apiVersion}`);
  if (!resource.namespaced) throw refusal("is cluster-scoped, and so out of an autoscaler's reach");
  if (isSystemNamespace(namespace)) throw refusal("is in a reserved namespace");
  const object = await hub.client.get(resource, { namespace, name: target.name });
  if (!object) throw refusal("does not exist");
  if (object.metadata.deletionTimestamp) throw refusal("is being deleted");
  const rules = hub.interpreter.rulesOf(resource);
  const isScalable = rules.reviseReplicas && (mayBeCustom(resource) || resource.subresources.includes("scale"));
  const replicas = isScalable ? rules.replicas?.(object) : undefined;
  if (replicas === undefined) throw refusal("has no count of replicas that can be set");
  return { resource, object, replicas };
}

/** Fails with 409 if the template has changed since `scale` was read, if only in its status. */
export async function writeScale(hub: Ports, { resource, object }: Scale, replicas: number): Promise<void> {
  const rules = hub.interpreter.rulesOf(resource);
  const setter = rules.origins?.reviseReplicas?.type ?? "crd";
  // A rule or a script may keep the count elsewhere than the scale subresource does.
  if (setter !== "crd" || !resource.subresources.includes("scale")) {
    await hub.client.replace(resource, withReplicas(object, rules, replicas));
    return;
  }
  await hub.client.request({
    method: "PATCH",
    path: objectPath(resource, object.metadata, "scale"),
    body: { metadata: { resourceVersion: object.metadata.resourceVersion }, spec: { replicas } },
    contentType: "application/merge-patch+json",
  });
}
