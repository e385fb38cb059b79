import { status } from "@grpc/grpc-js";
import type { Content } from "../../../kube/api/content.ts";
import { cloneJson } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { Change } from "../../../proto/towline/v1/inspect.ts";
import { isBundle } from "../../model/bundle.ts";
import { type Template, toTemplate } from "../../model/template.ts";
import { isPolicy, isPropagationPolicy } from "../../plan/forecast.ts";
import { vainSelectors } from "../../plan/never-propagated.ts";
import { access, type User } from "../../server/callers.ts";
import { Refusal } from "../../server/handlers.ts";
import { sightOf } from "../sight.ts";
import { isFoo } from "../status/foos.ts";
import { type Changes, foresee } from "./affected.ts";
import { entry, type Trial } from "./entries.ts";
import { fooSteps } from "./foos.ts";
import { dryRunOnHub, dryRunWhole, type Proposal, refusalOf } from "./proposal.ts";
import { heldCauses, stepsOf } from "./steps.ts";
import { type DiffPorts, runTrials } from "./trials.ts";

export interface DiffInput {
  readonly proposals: readonly Proposal[];
  /** Empty means every cluster. */
  readonly clusters?: readonly string[];
  /** Reads the manifests of the one Bundle among the proposals, and makes its spec name them. */
  readContent?(): Promise<Content>;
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

async function changesOf(ports: DiffPorts, user: User, { proposals, readContent }: DiffInput): Promise<Changes> {
  const { hub, send } = ports;
  const stored = await authorise(ports, user, proposals);
  const inline = await readContent?.();
  const newNamespaces = proposals.flatMap(({ object }) =>
    hub.interpreter.rulesOf(object).isNamespace && !stored.has(object) ? object.metadata.name : [],
  );
  const templates: Template[] = [];
  const policies: Changes["policies"][number][] = [];
  await forEachOrThrow([...proposals.entries()], PARALLEL, async ([index, { object, resource, isWhole }]) => {
    const refuse = (message: string): Promise<void> => send(entry(object, Change.CHANGE_REFUSED, { message }));
    if (!resource) return refuse(`the hub does not serve ${object.kind} in ${object.apiVersion}`);
    const live = stored.get(object);
    const isNamespaceNew = newNamespaces.includes(object.metadata.namespace ?? "");
    let after = object;
    try {
      if (isWhole) after = await dryRunWhole(hub, resource, object, live);
      else if (resource.isServed) after = await dryRunOnHub(hub, resource, { object, live, isNamespaceNew });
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
    if (inline && isBundle(after)) templates.push({ ...toTemplate(hub.interpreter, after), inline });
    else if (!isPolicy(after)) templates.push(toTemplate(hub.interpreter, after));
    else if (!isSame) policies.push({ after, before: live });
  });
  return { templates, policies };
}

/** Renders what the caller's objects would come to, and has each member try it. Nothing is written. */
export async function diff(ports: DiffPorts, user: User, input: DiffInput): Promise<void> {
  const { hub, catalog, send } = ports;
  const { callers } = hub;
  const changes = await changesOf(ports, user, input);
  const { clusters = [] } = input;
  const sight = await sightOf(hub, callers, user);
  const isKnown = (name: string): boolean =>
    catalog.cluster(name) !== undefined &&
    input.proposals.every(({ object }) => sight.shows(object.metadata.namespace, name));
  const stranger = clusters.find((name) => !isKnown(name));
  if (stranger !== undefined) throw new Refusal(status.NOT_FOUND, `cluster "${stranger}" is not in the fleet`);
  const isShown = ({ cluster }: { cluster: string }): boolean =>
    !cluster || clusters.length === 0 || clusters.includes(cluster);
  const proposed = new Set(changes.templates.map(({ identity }) => identity));
  const trials: Trial[] = [];
  let hidden = 0;
  const all = await foresee(hub, catalog, changes);
  const held = heldCauses(all, hub.withdrawalLimit);
  await forEachOrThrow(all, PARALLEL, async (foreseen) => {
    const { template } = foreseen;
    const isProposed = proposed.has(template.identity);
    const steps = (
      isProposed && isFoo(template) ? fooSteps(hub, template) : stepsOf(catalog, foreseen, { isProposed, held })
    )
      .filter(isShown)
      // A trial shows what the member holds. The other steps tell only of the caller's own copies and placement.
      .filter((step) => !("draft" in step) || sight.shows(template.metadata.namespace, step.cluster));
    if (steps.length === 0) return;
    const resource = hub.discovery.find(template);
    if (!isProposed && !(resource && (await callers.may(user, access("get", resource, template.metadata))))) hidden++;
    else for (const step of steps) "draft" in step ? trials.push(step) : await send(step);
  });
  if (hidden > 0) {
    const message = `this also affects ${hidden} ${hidden === 1 ? "object" : "objects"} that you may not read`;
    await send(entry(undefined, Change.CHANGE_UPDATE, { message }));
  }
  await runTrials(ports, trials);
}
