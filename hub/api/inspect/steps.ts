import { manifestIn } from "../../../kube/api/work.ts";
import { isObject, type JsonObject } from "../../../kube/meta/json.ts";
import { type KubeObject, refOf } from "../../../kube/meta/objects.ts";
import { Change, type DiffResponse } from "../../../proto/towline/v1/inspect.ts";
import { causeKeyOf, type Departure } from "../../model/removal.ts";
import type { Template } from "../../model/template.ts";
import { clusterOf, isUpToDate, specOf, type WorkDraft, type WorkEntry } from "../../model/work.ts";
import { planTemplate } from "../../plan/plan.ts";
import { type Holder, waitsFor } from "../../plan/rollout/held.ts";
import { isStageable } from "../../plan/rollout/versions.ts";
import type { Catalog } from "../../state/catalog.ts";
import { howItStays } from "../../state/gate.ts";
import { refView } from "../status/parts.ts";
import type { Foreseen } from "./affected.ts";

type HeldCauses = ReadonlySet<string | undefined>;

export function entry(object: KubeObject | undefined, change: Change, fields: Partial<DiffResponse>): DiffResponse {
  const ref = object && refView(refOf(object));
  return { cluster: "", message: "", beforeJson: "", afterJson: "", ...fields, ref, change };
}

export function removal(
  { interpreter }: Pick<Catalog, "interpreter">,
  template: Template,
  departure: Departure,
  held: HeldCauses,
): DiffResponse {
  const cluster = clusterOf(departure.work);
  const staying = howItStays(interpreter, departure);
  const { message, state } = departure.removal;
  if (state ? state === "Held" : held.has(causeKeyOf(departure.removal))) {
    const then = `it would stay until someone runs towline confirm, and then be ${staying ?? "deleted"}`;
    return entry(template, Change.CHANGE_HOLD, { cluster, message: `${then}: ${message}` });
  }
  if (staying === "retained") return entry(template, Change.CHANGE_RETAIN, { cluster, message });
  if (staying)
    return entry(template, Change.CHANGE_NONE, { cluster, message: "it would stay, but no longer be managed" });
  const manifest: JsonObject = { ...manifestIn(specOf(departure.work), template.identity) };
  if (interpreter.rulesOf(template).isSecret) {
    for (const field of ["data", "stringData"]) {
      const values = manifest[field];
      if (isObject(values)) manifest[field] = Object.fromEntries(Object.keys(values).map((key) => [key, "***"]));
    }
  }
  return entry(template, Change.CHANGE_DELETE, { cluster, beforeJson: JSON.stringify(manifest) });
}

/** The causes that would withdraw more copies than may go unconfirmed. */
export function heldCauses(foreseen: readonly Foreseen[], limit: number): HeldCauses {
  const departures = foreseen.flatMap(({ plan }) => (plan.action === "sync" ? plan.withdraw : []));
  const byCause = Map.groupBy(departures, ({ removal }) => causeKeyOf(removal));
  return new Set([...byCause].flatMap(([cause, own]) => (cause && own.length > limit ? cause : [])));
}

/** A Work to try in its member. */
export interface Trial {
  readonly template: Template;
  readonly cluster: string;
  readonly draft: WorkDraft;
  readonly work: WorkEntry | undefined;
  /** Why the change would not reach the cluster at once. */
  readonly message: string;
}

/** A diff shows the end state. These are the clusters that would get staged configuration only with some workload. */
function holdersOf(catalog: Catalog, template: Template): ReadonlyMap<string, Holder> | undefined {
  const plan = isStageable(catalog.interpreter, template) ? planTemplate(catalog, template) : undefined;
  return plan?.action === "sync" ? plan.versions?.held : undefined;
}

/** What the hub can tell by itself, and the questions for the agents. */
export function stepsOf(
  catalog: Catalog,
  { template, plan, vain }: Foreseen,
  { isProposed, held }: { readonly isProposed: boolean; readonly held: HeldCauses },
): (DiffResponse | Trial)[] {
  const works = catalog.worksOf(template.identity);
  const steps: (DiffResponse | Trial)[] = [];
  const scheduled = plan.conditions.find(({ type, status }) => type === "Scheduled" && status === "False");
  if (vain && (isProposed || !vain.isIncidental)) {
    steps.push(entry(template, Change.CHANGE_NONE, { message: vain.message }));
  } else if (scheduled) {
    const change = scheduled.reason === "NoClusterFit" ? Change.CHANGE_REFUSED : Change.CHANGE_NONE;
    steps.push(entry(template, change, { message: scheduled.message }));
  } else if (plan.action === "hold" && !plan.binding && isProposed && works.size === 0) {
    const message = plan.reason === "Reserved" ? "this object is not a template" : "no policy would place it";
    steps.push(entry(template, Change.CHANGE_NONE, { message }));
  }
  if (plan.action === "hold") return steps;
  const holders = holdersOf(catalog, template);
  for (const [cluster, draft] of plan.works) {
    const [work, holder] = [works.get(cluster), holders?.get(cluster)];
    const message = holder ? `it is staged, and ${waitsFor(holder)}` : "";
    if ("blocked" in draft) steps.push(entry(template, Change.CHANGE_REFUSED, { cluster, message: draft.blocked }));
    else if (work && isUpToDate(work, draft)) continue;
    else if (!draft.spec.suspendDispatching) steps.push({ template, cluster, draft, work, message });
    else steps.push(entry(template, Change.CHANGE_NONE, { cluster, message: "dispatching is suspended" }));
  }
  return [...steps, ...plan.withdraw.map((departure) => removal(catalog, template, departure, held))];
}
