import type { BindingSpec } from "../../../kube/api/binding.ts";
import { Annotation, Label } from "../../../kube/api/keys.ts";
import type { WorkSpec } from "../../../kube/api/work.ts";
import type { ObjectName, StringMap } from "../../../kube/meta/objects.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import type { WorkDraft } from "../../model/work.ts";
import type { Serialiser } from "./serialiser.ts";

/** What every template's Work has around its manifests, whether those are inline or a Bundle's content. */

/** A Namespace that goes everywhere has none. */
export interface BindingDraft extends ObjectName {
  readonly spec: BindingSpec;
  readonly annotations?: Readonly<Record<string, string | undefined>>;
}

export function trackingKeys(binding: BindingDraft | undefined): StringMap {
  if (!binding) return {};
  const { namespace, name } = binding;
  if (!namespace) return { [Annotation.clusterBindingName]: name };
  return { [Annotation.bindingNamespace]: namespace, [Annotation.bindingName]: name };
}

/** `records` are the annotations that list the applied overrides. */
export type WorkMaker = (
  payload: Pick<WorkSpec, "workload" | "bundle">,
  records: WorkDraft["annotations"],
  suspended: boolean,
) => WorkDraft;

export function workMaker(
  hub: Pick<HubSnapshot, "tenancyOf">,
  { identity, metadata }: Template,
  binding: BindingDraft | undefined,
  serialiser: Serialiser,
): WorkMaker {
  const { serviceAccountName } = hub.tenancyOf(metadata.namespace);
  return (payload, records, suspended) => {
    const spec = {
      ...payload,
      preserveResourcesOnDeletion: binding?.spec.preserveResourcesOnDeletion || undefined,
      suspendDispatching: suspended || undefined,
      serviceAccountName,
    };
    return {
      spec,
      specHash: serialiser.hash(spec),
      labels: { [Label.managed]: "true" },
      annotations: {
        ...records,
        ...trackingKeys(binding),
        [Annotation.template]: identity,
        [Annotation.conflictResolution]: binding?.spec.conflictResolution === "Overwrite" ? "overwrite" : undefined,
      },
    };
  };
}
