import { isObject } from "../../kube/json.ts";
import { groupKind, type KubeObject, refOf } from "../../kube/objects.ts";
import { Change, type DiffResponse } from "../../proto/towline/v1/inspect.ts";
import { isReserved, type Template } from "../model/template.ts";
import { isUpToDate, specOf, type WorkDraft, type WorkEntry } from "../model/work.ts";
import type { Catalog } from "../state/catalog.ts";
import type { Foreseen } from "./affected.ts";
import { refMessage } from "./lookup.ts";

export function entry(object: KubeObject | undefined, change: Change, fields: Partial<DiffResponse>): DiffResponse {
  const ref = object && refMessage(refOf(object));
  return { cluster: "", message: "", beforeJson: "", afterJson: "", ...fields, ref, change };
}

function removal(template: Template, cluster: string, work: WorkEntry): DiffResponse {
  const { workload, preserveResourcesOnDeletion } = specOf(work);
  if (preserveResourcesOnDeletion) {
    return entry(template, Change.CHANGE_NONE, { cluster, message: "it would stay, but no longer be managed" });
  }
  const manifest = { ...workload?.manifests?.[0] };
  if (groupKind(template) === "Secret") {
    for (const field of ["data", "stringData"]) {
      const values = manifest[field];
      if (isObject(values)) manifest[field] = Object.fromEntries(Object.keys(values).map((key) => [key, "***"]));
    }
  }
  return entry(template, Change.CHANGE_DELETE, { cluster, beforeJson: JSON.stringify(manifest) });
}

/** A Work to try in its member. */
export interface Trial {
  readonly template: Template;
  readonly cluster: string;
  readonly draft: WorkDraft;
  readonly work: WorkEntry | undefined;
}

/** What the hub can tell by itself, and the questions for the agents. */
export function stepsOf(catalog: Catalog, { template, plan }: Foreseen, isProposed: boolean): (DiffResponse | Trial)[] {
  const works = catalog.worksOf(template.identity);
  const steps: (DiffResponse | Trial)[] = [];
  const scheduled = plan?.conditions.find(({ type, status }) => type === "Scheduled" && status === "False");
  if (scheduled) {
    const change = scheduled.reason === "NoClusterFit" ? Change.CHANGE_REFUSED : Change.CHANGE_NONE;
    steps.push(entry(template, change, { message: scheduled.message }));
  } else if (!plan && isProposed && works.size === 0) {
    const message = isReserved(template) ? "this object is not a template" : "no policy would place it";
    steps.push(entry(template, Change.CHANGE_NONE, { message }));
  }
  for (const [cluster, draft] of plan?.renderings ?? []) {
    const work = works.get(cluster);
    if ("blocked" in draft) steps.push(entry(template, Change.CHANGE_REFUSED, { cluster, message: draft.blocked }));
    else if (work && isUpToDate(work, draft)) continue;
    else if (!draft.spec.suspendDispatching) steps.push({ template, cluster, draft, work });
    else steps.push(entry(template, Change.CHANGE_NONE, { cluster, message: "dispatching is suspended" }));
  }
  if (plan ? plan.exhaustive : catalog.bindingOf(template.identity)) {
    for (const [cluster, work] of works) if (!plan?.keep?.has(cluster)) steps.push(removal(template, cluster, work));
  }
  return steps;
}
