import { manifestIn } from "../../../kube/api/work.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { Change, type DiffResponse } from "../../../proto/towline/v1/inspect.ts";
import { isBundle } from "../../model/bundle.ts";
import { causeKeyOf, type Departure } from "../../model/removal.ts";
import type { Template } from "../../model/template.ts";
import { clusterOf, isUpToDate, specOf } from "../../model/work.ts";
import { forecastOf } from "../../plan/forecast.ts";
import { BUNDLE_FAULTS } from "../../plan/model.ts";
import { planTemplate } from "../../plan/plan.ts";
import type { Rendering } from "../../plan/render/render.ts";
import { type Holder, waitsFor } from "../../plan/rollout/held.ts";
import { isAlike } from "../../plan/rollout/renderer.ts";
import { isStageable } from "../../plan/rollout/versions.ts";
import { PERMITTED } from "../../plan/tenancy/confine.ts";
import type { Catalog } from "../../state/catalog.ts";
import { howItStays, retainedByWork } from "../../state/gate.ts";
import type { Foreseen } from "./affected.ts";
import { departure, ordinaryParts } from "./bundle-steps.ts";
import { entry, type Part, type Trial, withoutValues } from "./entries.ts";

type HeldCauses = ReadonlySet<string | undefined>;

export function removal(
  { interpreter }: Pick<Catalog, "interpreter">,
  template: Template,
  leaving: Departure,
  held: HeldCauses,
): DiffResponse {
  const [cluster, spec] = [clusterOf(leaving.work), specOf(leaving.work)];
  const staying = howItStays(interpreter, leaving);
  const { message, state } = leaving.removal;
  if (state ? state === "Held" : held.has(causeKeyOf(leaving.removal))) {
    const then = `it would stay until someone runs towline confirm, and then be ${staying ?? "deleted"}`;
    return entry(template, Change.CHANGE_HOLD, { cluster, message: `${then}: ${message}` });
  }
  if (staying === "preserved")
    return entry(template, Change.CHANGE_NONE, { cluster, message: "it would stay, but no longer be managed" });
  if (staying) return entry(template, Change.CHANGE_RETAIN, { cluster, message });
  const manifest = manifestIn(spec, template.identity);
  const beforeJson = JSON.stringify(manifest ? withoutValues(interpreter, manifest) : {});
  return entry(template, Change.CHANGE_DELETE, { cluster, beforeJson });
}

/** A Bundle that would leave is shown object by object, since only those that hold data are retained. */
function removals(catalog: Catalog, template: Template, leaving: Departure, held: HeldCauses): DiffResponse[] {
  const whole = removal(catalog, template, leaving, held);
  const isRetained = whole.change === Change.CHANGE_RETAIN;
  const goes = isRetained || whole.change === Change.CHANGE_DELETE;
  const parts = goes && isBundle(template) && ordinaryParts(catalog, template, specOf(leaving.work));
  if (!parts) return [whole];
  const stays = ({ object }: Part): boolean =>
    isRetained && catalog.interpreter.isRetained(object, retainedByWork(leaving));
  return parts.map((part) => departure(catalog, whole.cluster, part, stays(part)));
}

/** The causes that would withdraw more copies than may go unconfirmed. */
export function heldCauses(foreseen: readonly Foreseen[], limit: number): HeldCauses {
  const departures = foreseen.flatMap(({ plan }) => (plan.action === "sync" ? plan.withdraw : []));
  const byCause = Map.groupBy(departures, ({ removal }) => causeKeyOf(removal));
  return new Set([...byCause].flatMap(([cause, own]) => (cause && own.length > limit ? cause : [])));
}

/** A diff shows the end state. These are the clusters that would get staged configuration only with some workload. */
function holdersOf(catalog: Catalog, template: Template): ReadonlyMap<string, Holder> | undefined {
  const plan = isStageable(catalog.interpreter, template) ? planTemplate(catalog, template) : undefined;
  return plan?.action === "sync" ? plan.versions?.held : undefined;
}

/** What each cluster would get from the revision that was rolled back, if the template is still at that one. */
function rolledBack(catalog: Catalog, template: Template): ReadonlyMap<string, Rendering> | undefined {
  if (catalog.rollouts?.rolloutOf(template.identity)?.status?.phase !== "RolledBack") return undefined;
  const staged = planTemplate(catalog, template);
  if (staged.action === "hold" || staged.rollout?.record?.status.phase !== "RolledBack") return undefined;
  const latest = planTemplate(forecastOf(catalog, {}), template);
  return latest.action === "sync" ? latest.works : undefined;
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
    const change = [
      "NoClusterFit",
      "KindNotAllowed",
      "NoTenant",
      "TenantConflict",
      "InterpreterFailed",
      ...BUNDLE_FAULTS,
    ].includes(scheduled.reason)
      ? Change.CHANGE_REFUSED
      : Change.CHANGE_NONE;
    steps.push(entry(template, change, { message: scheduled.message }));
  } else if (plan.action === "hold" && !plan.binding && isProposed && works.size === 0) {
    const message = plan.reason === "Reserved" ? "this object is not a template" : "no policy would place it";
    steps.push(entry(template, Change.CHANGE_NONE, { message }));
  }
  const refusal = findCondition(plan.conditions, PERMITTED);
  if (refusal && refusal.reason !== scheduled?.reason)
    steps.push(entry(template, Change.CHANGE_REFUSED, { message: refusal.message }));
  if (plan.action === "hold") return steps;
  const [holders, undone] = [holdersOf(catalog, template), rolledBack(catalog, template)];
  const whyLater = (cluster: string, draft: Rendering): string => {
    const holder = holders?.get(cluster);
    if (holder) return `it is staged, and ${waitsFor(holder)}`;
    if (undone && isAlike(draft, undone.get(cluster)))
      return "it was rolled back, and waits for towline rollout resume";
    return plan.deferred?.get(cluster) ?? "";
  };
  for (const [cluster, draft] of plan.works) {
    const [work, message] = [works.get(cluster), whyLater(cluster, draft)];
    if ("blocked" in draft) steps.push(entry(template, Change.CHANGE_REFUSED, { cluster, message: draft.blocked }));
    else if (work && isUpToDate(work, draft)) continue;
    else if (!draft.spec.suspendDispatching) steps.push({ template, cluster, draft, work, message });
    else steps.push(entry(template, Change.CHANGE_NONE, { cluster, message: "dispatching is suspended" }));
  }
  return [...steps, ...plan.withdraw.flatMap((leaving) => removals(catalog, template, leaving, held))];
}
