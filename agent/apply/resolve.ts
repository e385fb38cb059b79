import { LRUCache } from "lru-cache";
import { Annotation } from "../../kube/api/keys.ts";
import { isInstalledOnDemand } from "../../kube/api/services.ts";
import type { WorkSpec } from "../../kube/api/work.ts";
import { type Hook, hookOf } from "../../kube/kinds/helm.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { TerminalError } from "../../kube/meta/errors.ts";
import { dig, type JsonObject } from "../../kube/meta/json.ts";
import { describe, groupKind } from "../../kube/meta/objects.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import { fullSpecOf } from "../store/content.ts";
import type { StoredWork } from "../store/record.ts";
import { accountFailure } from "./account.ts";
import { settle, trespass } from "./bundle/manifests.ts";
import { type Failure, failureOf } from "./failure.ts";
import { checkShape, prepare, type Wanted } from "./wanted.ts";

/** One of a Work's manifests: ready to apply, or with the reason why it is not. */
export type Item = {
  readonly ordinal: number;
  readonly raw: JsonObject;
  readonly label: string;
  readonly hook?: Hook;
} & (
  | { readonly wanted: Wanted; readonly failure?: undefined }
  | { readonly wanted?: undefined; readonly failure: Failure }
);

interface ResolveContext {
  readonly discovery: Pick<Discovery, "find" | "definitionOf" | "versionsOf">;
  readonly interpreter: Interpreter;
  readonly homeNamespace: string;
  readonly requiresAccount?: boolean | undefined;
}

/** A pod in the agent's namespace could take the agent's credentials, so nothing from a tenant may go there. */
function isFromNamespacedTemplate({ manifest }: Wanted): boolean {
  return manifest.metadata.annotations?.[Annotation.bindingNamespace] !== undefined;
}

const LEFT_OUT: Failure = { reason: "UnsupportedHook", message: "it is a hook that is not run", retry: false };

/** Makes each manifest of a spec ready to apply, changing it in place. A bad one fails alone. */
export function resolve(spec: WorkSpec, context: ResolveContext, isImport = false): Item[] {
  return [...resolveEach(spec, context, isImport)];
}

/** The same, one at a time. In a Bundle, the items of a List share its ordinal. */
export function* resolveEach(
  spec: WorkSpec,
  { discovery, interpreter, homeNamespace, requiresAccount = false }: ResolveContext,
  isImport = false,
): Generator<Item> {
  const { workload, bundle, serviceAccountName: account } = spec;
  const ordinals = new Map<string, number>();
  const manifests = workload?.manifests ?? [];
  // A Work's only manifest needs no number. In the status of a Foo, which has a Work for each, one would mislead.
  const labelOf = (ordinal: number, name: string): string =>
    name && (bundle || manifests.length === 1) ? name : `manifest ${ordinal}${name && ` (${name})`}`;
  const toItem = (raw: JsonObject, ordinal: number): Item => {
    const name = [raw.kind, dig(raw, "metadata", "name")].filter((part) => typeof part === "string").join(" ");
    const hook = bundle && hookOf(raw);
    const item = { ordinal, raw, label: labelOf(ordinal, name), ...(hook && { hook }) };
    if (hook?.events.length === 0) return { ...item, failure: LEFT_OUT };
    try {
      checkShape(raw);
      const anyVersion = isInstalledOnDemand(raw) ? discovery.versionsOf(groupKind(raw))[0] : undefined;
      if (anyVersion && !discovery.find(raw)) raw.apiVersion = anyVersion.apiVersion;
      const resource = discovery.find(raw);
      if (!resource) {
        const message = `this cluster does not serve ${raw.kind} in ${raw.apiVersion}`;
        return { ...item, failure: { reason: "UnknownKind", message, retry: true, transient: true } };
      }
      if (!resource.watchable) throw new TerminalError("InvalidManifest", `a ${raw.kind} is not a stored object`);
      if (bundle) settle(raw, bundle, discovery.definitionOf(resource) !== undefined);
      const failure = bundle && trespass(raw, resource, bundle);
      if (failure) return { ...item, failure };
      const wanted = prepare(raw, resource, interpreter.rulesOf(resource));
      const isAtHome = wanted.ref.namespace === homeNamespace;
      const isHome = wanted.rules.isNamespace && wanted.ref.name === homeNamespace;
      if (bundle ? isAtHome || isHome : isAtHome && (isImport || isFromNamespacedTemplate(wanted))) {
        const message = `the agent runs in the namespace ${homeNamespace}, so no template may be placed there`;
        return { ...item, failure: { reason: "ReservedNamespace", message, retry: false } };
      }
      // An import's Service is as its user declared it. Its endpoints are the hub's own.
      const isDeclared = isImport ? wanted.ref.kind === "Service" : isFromNamespacedTemplate(wanted);
      const isFromNamespace = bundle ? Boolean(bundle.confined) : isDeclared;
      const refusal = accountFailure(spec, wanted.ref, requiresAccount && isFromNamespace);
      if (refusal) return { ...item, failure: refusal };
      // One object may be a hook at one event, another hook at the next, and an ordinary object in between.
      const keys = hook?.events.map((event) => `${event} ${wanted.identity}`) ?? [wanted.identity];
      const first = keys.map((key) => ordinals.get(key)).find((each) => each !== undefined);
      if (first !== undefined) throw new TerminalError("InvalidManifest", `it is the same object as manifest ${first}`);
      for (const key of keys) ordinals.set(key, ordinal);
      const label = labelOf(ordinal, describe(wanted.ref));
      return { ...item, label, wanted: { ...wanted, ...(bundle && { isBundled: true }), ...(account && { account }) } };
    } catch (error) {
      return { ...item, failure: failureOf(error) };
    }
  };
  for (const [ordinal, manifest] of manifests.entries()) yield toItem(manifest, ordinal);
}

export interface Resolved {
  readonly spec: WorkSpec;
  readonly items: readonly Item[];
}

const MAX_REMEMBERED_BYTES = 192 * 1024;

/** A new order takes several passes in quick succession, which share one reading. What it returns is shared. */
export class Resolver {
  readonly #member: ResolveContext;
  /** By the spec's text. */
  readonly #recent = new LRUCache<string, Resolved>({ maxSize: MAX_REMEMBERED_BYTES });

  constructor(member: ResolveContext) {
    this.#member = member;
  }

  read(work: StoredWork): Resolved {
    const { specJson } = work;
    const known = this.#recent.get(specJson);
    const { discovery, interpreter } = this.#member;
    const isCurrent = ({ ref, resource, rules }: Wanted): boolean =>
      discovery.find(ref) === resource && interpreter.rulesOf(resource) === rules;
    if (known?.items.every(({ wanted }) => wanted && isCurrent(wanted))) return known;
    const spec = fullSpecOf(work);
    const resolved = { spec, items: resolve(spec, this.#member, work.urgent) };
    // The text of a spec that names content says nothing of its size, or of whether it was at hand.
    if (!spec.workload?.content) this.#recent.set(specJson, resolved, { size: specJson.length || 1 });
    return resolved;
  }
}
