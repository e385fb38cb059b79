import { VERSION } from "../../kube/program/run.ts";
import { trackedLives } from "../../kube/telemetry/certificate-expiry.ts";
import type { Vitals } from "../../proto/towline/v1/checkup.ts";
import { missingRights, neededRights } from "../observe/rights.ts";
import type { CallContext } from "./answer.ts";

const MAX_RIGHTS_NAMED = 100;

/** What `towline doctor` cannot see from the hub. It shows nothing of the cluster's objects. */
export async function checkup(member: CallContext): Promise<Vitals> {
  const missing = await missingRights(member.client, neededRights({ ...member, works: member.store.list() }));
  return {
    version: VERSION,
    time: new Date(),
    certificates: trackedLives(),
    missingRights: missing.slice(0, MAX_RIGHTS_NAMED),
  };
}
