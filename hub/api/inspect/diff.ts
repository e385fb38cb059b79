import { MAX_DRY_RUN_BYTES } from "../../../kube/api/calls.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { chooseName } from "../../../kube/api/names.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { cloneJson, jsonEqual, parseJson } from "../../../kube/meta/json.ts";
import { type Manifest, refOf } from "../../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { Change, type DiffRequest, type DiffResponse } from "../../../proto/towline/v1/inspect.ts";
import { customaryWorkName } from "../../model/names.ts";
import { type Template, toTemplate } from "../../model/template.ts";
import { isPolicy, isPropagationPolicy } from "../../plan/forecast.ts";
import { vainSelectors } from "../../plan/never-propagated.ts";
import { access, type User } from "../../server/callers.ts";
import type { Catalog } from "../../state/catalog.ts";
import { isFoo } from "../status/foos.ts";
import { type Changes, foresee } from "./affected.ts";
import { fooSteps } from "./foos.ts";
import type { InspectContext } from "./lookup.ts";
import { dryRunOnHub, type Proposal, readProposals, refusalOf } from "./proposal.ts";
import { entry, heldCauses, stepsOf, type Trial } from "./steps.ts";

export interface DiffPorts {
  readonly hub: InspectContext;
  readonly catalog: Catalog;
  /** Resolves once the caller can take more. */
  readonly send: (response: DiffResponse) => Promise<void>;
}

const PARALLEL = 8;
/** Later than any stored version, so that a lazy policy sees the files in their order. */
const FUTURE_VERSION = 10n ** 18n;

/** The stored objects, once the caller has been found to have every right that `kubectl apply` would need. */
async function authorise(
  ports: DiffPorts,
  user: User,
  proposals: readonly Proposal[],
): Promise<Map<Manifest, Manifest>> {
  const stored = new Map<Manifest, Manifest>();
  await forEachOrThrow(proposals, PARALLEL, async ({ object, resource }) => {
    if (!resource) return;
    const { namespace, name } = object.metadata;
    await ports.hub.callers.require(user, access("get", resource, { namespace, name }));
    const live = resource.isServed ? await ports.hub.client.get(resource, object.metadata) : undefined;
    const write = live ? access("patch", resource, { namespace, name }) : access("create", resource, { namespace });
    await ports.hub.callers.require(user, write);
    if (live) stored.set(object, live);
  });
  return stored;
}

async function changesOf(ports: DiffPorts, user: User, proposals: readonly Proposal[]): Promise<Changes> {
  const { hub, send } = ports;
  const stored = await authorise(ports, user, proposals);
  const newNamespaces = proposals.flatMap(({ object }) =>
    hub.interpreter.rulesOf(object).isNamespace && !stored.has(object) ? object.metadata.name : [],
  );
  const templates: Template[] = [];
  const policies: Changes["policies"][number][] = [];
  await forEachOrThrow([...proposals.entries()], PARALLEL, async ([index, { object, resource }]) => {
    const refuse = (message: string): Promise<void> => send(entry(object, Change.CHANGE_REFUSED, { message }));
    if (!resource) return refuse(`the hub does not serve ${object.kind} in ${object.apiVersion}`);
    const live = stored.get(object);
    const isNamespaceNew = newNamespaces.includes(object.metadata.namespace ?? "");
    let after = object;
    try {
      if (resource.isServed) after = await dryRunOnHub(hub, resource, { object, live, isNamespaceNew });
    } catch (error) {
      const why = refusalOf(hub.interpreter, error, object);
      if (why === undefined) throw error;
      return refuse(why);
    }
    const isSame =
      live && toTemplate(hub.interpreter, cloneJson(live)).hash === toTemplate(hub.interpreter, cloneJson(after)).hash;
    if (!isSame) after.metadata.resourceVersion = String(FUTURE_VERSION + BigInt(index));
    const vain = isPropagationPolicy(after) && vainSelectors(after, hub.discovery);
    if (vain) await send(entry(object, Change.CHANGE_NONE, { message: vain }));
    if (!isPolicy(after)) templates.push(toTemplate(hub.interpreter, after));
    else if (!isSame) policies.push({ after, before: live });
  });
  return { templates, policies };
}

/** Renders what the caller's objects would come to, and has each member try it. Nothing is written. */
export async function diff(ports: DiffPorts, user: User, request: DiffRequest): Promise<void> {
  const { hub, catalog, send } = ports;
  const { callers, agents } = hub;
  const changes = await changesOf(ports, user, readProposals(hub, request));
  const proposed = new Set(changes.templates.map(({ identity }) => identity));
  const trials: Trial[] = [];
  let hidden = 0;
  const all = await foresee(hub, catalog, changes);
  const held = heldCauses(all, hub.withdrawalLimit);
  await forEachOrThrow(all, PARALLEL, async (foreseen) => {
    const { template } = foreseen;
    const isProposed = proposed.has(template.identity);
    const steps =
      isProposed && isFoo(template) ? fooSteps(hub, template) : stepsOf(catalog, foreseen, { isProposed, held });
    if (steps.length === 0) return;
    const resource = hub.discovery.find(template);
    if (!isProposed && !(resource && (await callers.may(user, access("get", resource, template.metadata))))) hidden++;
    else for (const step of steps) "draft" in step ? trials.push(step) : await send(step);
  });
  if (hidden > 0) {
    const message = `this also affects ${hidden} ${hidden === 1 ? "object" : "objects"} that you may not read`;
    await send(entry(undefined, Change.CHANGE_UPDATE, { message }));
  }

  // A silent cluster is waited for once.
  const silent = new Map<string, string>();
  await forEachOrThrow(trials, PARALLEL, async ({ template, cluster, draft, work, message }) => {
    const workName =
      work?.metadata.name ?? chooseName(customaryWorkName(refOf(template)), template.identity, () => false);
    const overwrite = draft.annotations[Annotation.conflictResolution] === "overwrite";
    const question = { workName, specJson: JSON.stringify(draft.spec), overwrite };
    if (Buffer.byteLength(workName + question.specJson) > MAX_DRY_RUN_BYTES) {
      return send(entry(template, Change.CHANGE_REFUSED, { cluster, message: "it is too large for a Work" }));
    }
    const answer = silent.has(cluster)
      ? undefined
      : await agents.askOnce(cluster, "dryRun", question, hub.client.signal).catch((error: unknown) => {
          silent.set(cluster, messageOf(error));
        });
    if (!answer) return send(entry(template, Change.CHANGE_UNANSWERED, { cluster, message: silent.get(cluster) }));
    const { beforeJson, afterJson, refusal } = answer;
    if (refusal) return send(entry(template, Change.CHANGE_REFUSED, { cluster, message: refusal }));
    if (beforeJson && jsonEqual(parseJson(beforeJson), parseJson(afterJson))) return;
    const change = beforeJson ? Change.CHANGE_UPDATE : Change.CHANGE_CREATE;
    await send(entry(template, change, { cluster, message, beforeJson, afterJson }));
  });
}
