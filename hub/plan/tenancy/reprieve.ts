import { removalOf } from "../../model/removal.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import type { Hold } from "../model.ts";
import { claimToTakeBack } from "../quota/stage.ts";
import { departuresOf } from "../withdraw.ts";

/** A plan on hold takes back the copies that a Tenant was withdrawing and allows again, once its quotas have room. */
export function reprieve(hub: HubSnapshot, template: Template, plan: Hold): Hold {
  const withdrawn = [...hub.worksOf(template.identity).values()].filter(
    (work) => !work.metadata.deletionTimestamp && removalOf(work)?.reason === "TenantChanged",
  );
  if (withdrawn.length === 0) return plan;
  const leaving = new Set(departuresOf(hub, template, plan).map(({ work }) => work));
  const allowed = withdrawn.filter((work) => !leaving.has(work));
  if (allowed.length === 0) return plan;
  const quota = claimToTakeBack(hub, template, allowed);
  return { ...plan, quota, reprieved: quota?.shortfalls.length ? [] : allowed };
}
