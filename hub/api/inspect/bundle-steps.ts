import type { Content } from "../../../kube/api/content.ts";
import type { Edit } from "../../../kube/api/edits.ts";
import type { WorkSpec } from "../../../kube/api/work.ts";
import { asksToBeKept, hookOf } from "../../../kube/kinds/helm.ts";
import { jsonEqual } from "../../../kube/meta/json.ts";
import { Change, type DiffResponse } from "../../../proto/towline/v1/inspect.ts";
import { manifestAt, type OutlinedObject, outlineOf, withEdits } from "../../model/outline.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";
import { isApplied, specOf } from "../../model/work.ts";
import { entry, type Part, type Trial, withoutValues } from "./entries.ts";

/** A Bundle's Work, taken apart into its objects, so that a diff tries and shows each by itself. */

type Hub = Pick<HubSnapshot, "content" | "interpreter">;

function partOf(content: Content, object: OutlinedObject, edits: readonly Edit[] = []): Part {
  const { ordinal } = object;
  const version = JSON.stringify([content.manifests[ordinal], edits.map(({ path, json }) => [path, json])]);
  return { object, version, manifest: () => manifestAt(content, ordinal, edits) };
}

/** Undefined where the hub does not have the content. */
export function partsOf(hub: Hub, template: Template, { workload, bundle }: WorkSpec): Part[] | undefined {
  const { hash = "", edits = [] } = workload?.content ?? {};
  const content = template.inline?.hash === hash ? template.inline : hub.content(template.identity, hash);
  if (!content) return undefined;
  const { objects } = outlineOf(hub.interpreter, content, bundle?.defaultNamespace);
  const byOrdinal = Map.groupBy(edits, ({ ordinal }) => ordinal);
  return withEdits(hub.interpreter, content, objects, edits).map((each) =>
    partOf(content, each, byOrdinal.get(each.ordinal)),
  );
}

const isOrdinary = ({ object }: Part): boolean => !hookOf(object);

/** What becomes of an object that leaves its cluster. `isRetained` is for a withdrawal, which spares data. */
export function departure(hub: Hub, cluster: string, { object, manifest }: Part, isRetained = false): DiffResponse {
  const { holdsOthers } = hub.interpreter.rulesOf(object);
  if (asksToBeKept(object)) return entry(object, Change.CHANGE_RETAIN, { cluster, message: "it asks to be kept" });
  if (isRetained) return entry(object, Change.CHANGE_RETAIN, { cluster });
  const message = holdsOthers ? "only if the Bundle made it, and it holds nothing else" : "";
  const beforeJson = JSON.stringify(withoutValues(hub.interpreter, manifest()));
  return entry(object, Change.CHANGE_DELETE, { cluster, message, beforeJson });
}

/** The objects of a spec that are no hooks. */
export function ordinaryParts(hub: Hub, template: Template, spec: WorkSpec): Part[] | undefined {
  return partsOf(hub, template, spec)?.filter(isOrdinary);
}

/** Each object that the new Work changes, and an answer for each hook that runs and each object that goes. */
export function* bundleSteps(hub: Hub, trial: Trial): Generator<Part | (() => DiffResponse)> {
  const { template, cluster, draft, work, message } = trial;
  const held = work && specOf(work);
  const [next, last] = [partsOf(hub, template, draft.spec), held ? ordinaryParts(hub, template, held) : []];
  if (!next || !last) {
    const why = "the hub does not have the content that this cluster holds, so what would be deleted is not known";
    yield () => entry(template, Change.CHANGE_UNANSWERED, { cluster, message: why });
    if (!next) return;
  }
  // Of a Work that is not applied, the member may lack any object.
  const settled = new Map(
    work && isApplied(work) ? last?.map(({ object, version }) => [object.identity, version]) : [],
  );
  const isRevision = !jsonEqual([held?.workload, held?.bundle], [draft.spec.workload, draft.spec.bundle]);
  for (const part of next) {
    const { object, version } = part;
    const hook = hookOf(object);
    if (!hook && settled.get(object.identity) !== version) yield part;
    // Only the member knows whether a first delivery adopts a release, which makes it an upgrade.
    const events = hook?.events.filter((event) => !work || !isApplied(work) || event.endsWith("upgrade")) ?? [];
    if (isRevision && events.length > 0) {
      const why = [`it is a hook for ${events.join(", ")}`, message].filter(Boolean).join("; ");
      yield () => entry(object, Change.CHANGE_RUN, { cluster, message: why });
    }
  }
  const wanted = new Set(next.map(({ object }) => object.identity));
  for (const part of last ?? []) if (!wanted.has(part.object.identity)) yield () => departure(hub, cluster, part);
}
