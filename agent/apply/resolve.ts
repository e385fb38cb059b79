import { LRUCache } from "lru-cache";
import { Annotation } from "../../kube/api/keys.ts";
import type { WorkSpec } from "../../kube/api/work.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { TerminalError } from "../../kube/meta/errors.ts";
import { dig, type JsonObject } from "../../kube/meta/json.ts";
import { describe } from "../../kube/meta/objects.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import { fullSpecOf } from "../store/content.ts";
import type { StoredWork } from "../store/record.ts";
import { type Failure, failureOf } from "./failure.ts";
import { checkShape, prepare, type Wanted } from "./wanted.ts";

/** One of a Work's manifests: ready to apply, or with the reason why it is not. */
export type Item = { readonly ordinal: number; readonly raw: JsonObject; readonly label: string } & (
  | { readonly wanted: Wanted; readonly failure?: undefined }
  | { readonly wanted?: undefined; readonly failure: Failure }
);

interface ResolveContext {
  readonly discovery: Pick<Discovery, "find">;
  readonly interpreter: Interpreter;
  readonly homeNamespace: string;
}

/** A pod in the agent's namespace could take the agent's credentials, so nothing from a tenant may go there. */
function isFromNamespacedTemplate({ manifest }: Wanted): boolean {
  return manifest.metadata.annotations?.[Annotation.bindingNamespace] !== undefined;
}

/** Makes each manifest of a spec ready to apply, changing it in place. A bad one fails alone. */
export function resolve(
  spec: WorkSpec,
  { discovery, interpreter, homeNamespace }: ResolveContext,
  isImport = false,
): Item[] {
  const ordinals = new Map<string, number>();
  const manifests = spec.workload?.manifests ?? [];
  // A Work's only manifest needs no number. In the status of a Foo, which has a Work for each, one would mislead.
  const labelOf = (ordinal: number, name: string): string =>
    name && manifests.length === 1 ? name : `manifest ${ordinal}${name && ` (${name})`}`;
  return manifests.map((raw, ordinal): Item => {
    const name = [raw.kind, dig(raw, "metadata", "name")].filter((part) => typeof part === "string").join(" ");
    const item = { ordinal, raw, label: labelOf(ordinal, name) };
    try {
      checkShape(raw);
      const resource = discovery.find(raw);
      if (!resource) {
        const message = `this cluster does not serve ${raw.kind} in ${raw.apiVersion}`;
        return { ...item, failure: { reason: "UnknownKind", message, retry: true, transient: true } };
      }
      if (!resource.watchable) throw new TerminalError("InvalidManifest", `a ${raw.kind} is not a stored object`);
      const wanted = prepare(raw, resource, interpreter.rulesOf(resource));
      if (wanted.ref.namespace === homeNamespace && (isImport || isFromNamespacedTemplate(wanted))) {
        const message = `the agent runs in the namespace ${homeNamespace}, so no template may be placed there`;
        return { ...item, failure: { reason: "ReservedNamespace", message, retry: false } };
      }
      const first = ordinals.get(wanted.identity);
      if (first !== undefined) throw new TerminalError("InvalidManifest", `it is the same object as manifest ${first}`);
      ordinals.set(wanted.identity, ordinal);
      return { ...item, label: labelOf(ordinal, describe(wanted.ref)), wanted };
    } catch (error) {
      return { ...item, failure: failureOf(error) };
    }
  });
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
    if (known?.items.every(({ wanted }) => wanted && this.#member.discovery.find(wanted.ref) === wanted.resource))
      return known;
    const spec = fullSpecOf(work);
    const resolved = { spec, items: resolve(spec, this.#member, work.urgent) };
    // The text of a spec that names content says nothing of its size, or of whether it was at hand.
    if (!spec.workload?.content) this.#recent.set(specJson, resolved, { size: specJson.length || 1 });
    return resolved;
  }
}
