import { MAX_DRY_RUN_BYTES } from "../../../kube/api/calls.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { chooseName } from "../../../kube/api/names.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { jsonEqual, parseJson } from "../../../kube/meta/json.ts";
import { refOf } from "../../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { Change, type DiffResponse } from "../../../proto/towline/v1/inspect.ts";
import { isBundle } from "../../model/bundle.ts";
import { customaryWorkName } from "../../model/names.ts";
import type { Catalog } from "../../state/catalog.ts";
import { bundleSteps } from "./bundle-steps.ts";
import { entry, type Part, type Trial } from "./entries.ts";
import type { InspectContext } from "./lookup.ts";

export interface DiffPorts {
  readonly hub: InspectContext;
  readonly catalog: Catalog;
  /** Resolves once the caller can take more. */
  readonly send: (response: DiffResponse) => Promise<void>;
}

const PARALLEL = 8;
/** Bundles multiply objects by clusters. Once a diff has covered this many of their objects, it starts no more clusters. */
const MAX_BUNDLE_OBJECTS = 10_000;
const MAX_BUNDLE_BYTES = 128 * 2 ** 20;

/** Has each member try its Work as a dry run, and sends what would change. A Bundle is tried object by object. */
export async function runTrials({ hub, catalog, send }: DiffPorts, trials: readonly Trial[]): Promise<void> {
  // A silent cluster is waited for once.
  const silent = new Map<string, string>();

  /** Undefined where nothing would change. */
  async function tryOut(trial: Trial, part?: Part): Promise<DiffResponse | undefined> {
    const { template, cluster, draft, work, message } = trial;
    const subject = part?.object ?? template;
    const unanswered = (): DiffResponse =>
      entry(template, Change.CHANGE_UNANSWERED, { cluster, message: silent.get(cluster) });
    if (silent.has(cluster)) return unanswered();
    const workName =
      work?.metadata.name ?? chooseName(customaryWorkName(refOf(template)), template.identity, () => false);
    const overwrite = draft.annotations[Annotation.conflictResolution] === "overwrite";
    const spec = part ? { ...draft.spec, workload: { manifests: [part.manifest()] } } : draft.spec;
    const question = { workName, specJson: JSON.stringify(spec), overwrite };
    if (Buffer.byteLength(workName + question.specJson) > MAX_DRY_RUN_BYTES) {
      return entry(subject, Change.CHANGE_REFUSED, { cluster, message: "it is too large for a Work" });
    }
    const answer = await hub.agents.askOnce(cluster, "dryRun", question, hub.client.signal).catch((error: unknown) => {
      silent.set(cluster, messageOf(error));
    });
    if (!answer) return unanswered();
    const { beforeJson, afterJson, refusal, adopts } = answer;
    if (refusal) return entry(subject, Change.CHANGE_REFUSED, { cluster, message: refusal });
    const fields = { cluster, message, beforeJson, afterJson };
    if (part && adopts) return entry(subject, Change.CHANGE_ADOPT, fields);
    if (beforeJson && jsonEqual(parseJson(beforeJson), parseJson(afterJson))) return undefined;
    return entry(subject, beforeJson ? Change.CHANGE_UPDATE : Change.CHANGE_CREATE, fields);
  }

  const covered = { objects: 0, bytes: 0 };
  async function tryBundle(trial: Trial): Promise<void> {
    const { template, cluster } = trial;
    if (covered.objects >= MAX_BUNDLE_OBJECTS || covered.bytes >= MAX_BUNDLE_BYTES) {
      const message = "the diff has reached its limit; towline bundle diff --cluster shows fewer clusters";
      return send(entry(template, Change.CHANGE_UNANSWERED, { cluster, message }));
    }
    const steps = [...bundleSteps(catalog, trial)];
    covered.objects += steps.length;
    let unanswered: DiffResponse | undefined;
    await forEachOrThrow(steps, PARALLEL, async (step) => {
      const response = typeof step === "function" ? step() : await tryOut(trial, step);
      if (response?.change === Change.CHANGE_UNANSWERED) unanswered = response;
      else if (response) {
        covered.bytes += response.beforeJson.length + response.afterJson.length;
        await send(response);
      }
    });
    if (unanswered) await send(unanswered);
  }

  await forEachOrThrow(trials, PARALLEL, async (trial) => {
    if (isBundle(trial.template)) return tryBundle(trial);
    const response = await tryOut(trial);
    if (response) await send(response);
  });
}
