import { AUTOSCALERS } from "../../../kube/api/autoscaling.ts";
import type { CronFederatedHpa } from "../../../kube/api/cron-autoscaling.ts";
import { TerminalError } from "../../../kube/meta/errors.ts";
import { groupKind, type KubeObject } from "../../../kube/meta/objects.ts";
import type { Counts } from "../../plan/cron/firings.ts";
import { readScale, writeScale } from "../../state/scale.ts";
import type { TemplateState, Uses } from "../../state/state.ts";

/** What a CronFederatedHPA scales: a workload, or a FederatedHPA. */

export type TargetPorts = Uses<"discovery" | "interpreter"> & Pick<TemplateState, "catalog">;

export interface Target {
  /** Changes with the target's spec, but not with its status. */
  readonly version: string;
  readonly counts: Counts;
  /** Fails with 409 if the target has changed since it was read. */
  write(counts: Counts): Promise<unknown>;
}

const versionOf = ({ metadata }: KubeObject): string =>
  `${metadata.uid}/${metadata.generation ?? metadata.resourceVersion}`;

async function readAutoscaler({ client, catalog }: TargetPorts, namespace: string, name: string): Promise<Target> {
  const refusal = (why: string): Error => new TerminalError("FailedGetScale", `FederatedHPA ${name} ${why}`);
  const autoscaler = await client.get(AUTOSCALERS, { namespace, name });
  if (!autoscaler) throw refusal("does not exist");
  const { metadata, spec } = autoscaler;
  // Admission saw only that the rule's author may write FederatedHPAs, and not what this one scales.
  if (!catalog.isEditable(spec.scaleTargetRef))
    throw refusal(
      `scales a ${spec.scaleTargetRef.kind}, which the edit role cannot write, so no schedule may change it`,
    );
  return {
    version: versionOf(autoscaler),
    counts: { minReplicas: spec.minReplicas, maxReplicas: spec.maxReplicas },
    write: (counts) =>
      client.patch(AUTOSCALERS, metadata, { metadata: { resourceVersion: metadata.resourceVersion }, spec: counts }),
  };
}

/** Reads it from the API server. One that cannot be scaled gives a TerminalError that says why. */
export async function readTarget(hub: TargetPorts, { metadata, spec }: CronFederatedHpa): Promise<Target> {
  const { namespace = "" } = metadata;
  if (groupKind(spec.scaleTargetRef) === groupKind(AUTOSCALERS))
    return readAutoscaler(hub, namespace, spec.scaleTargetRef.name);
  const scale = await readScale(hub, namespace, spec.scaleTargetRef);
  return {
    version: versionOf(scale.object),
    counts: { replicas: scale.replicas },
    write: ({ replicas = scale.replicas }) => writeScale(hub, scale, replicas),
  };
}
