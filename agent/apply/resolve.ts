import { LRUCache } from "lru-cache";
import { Annotation } from "../../kube/api/keys.ts";
import type { WorkSpec } from "../../kube/api/work.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { TerminalError } from "../../kube/meta/errors.ts";
import { dig, type JsonObject, parseJson } from "../../kube/meta/json.ts";
import { describe } from "../../kube/meta/objects.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import type { HeldWork } from "../store/record.ts";
import { type Failure, failureOf } from "./failure.ts";
import { checkShape, prepare, type Wanted } from "./wanted.ts";

/** One of a Work's manifests: ready to apply, or with the reason why it is not. */
export type Item = { readonly ordinal: number; readonly raw: JsonObject; readonly label: string } & (
  | { readonly wanted: Wanted; readonly failure?: undefined }
  | { readonly wanted?: undefined; readonly failure: Failure }
);

export function specOf(work: HeldWork): WorkSpec {
  return parseJson(work.specJson);
}

export function manifestsOf(work: HeldWork): JsonObject[] {
  return specOf(work).workload?.manifests ?? [];
}

interface Surroundings {
  readonly discovery: Pick<Discovery, "find">;
  readonly interpreter: Interpreter;
  readonly homeNamespace: string;
}

/** A pod in the agent's namespace could take the agent's credentials, so nothing from a tenant may go there. */
function isTenants({ manifest }: Wanted): boolean {
  return manifest.metadata.annotations?.[Annotation.bindingNamespace] !== undefined;
}

/** Takes the spec over, and changes it. */
export function resolve(
  spec: WorkSpec,
  { discovery, interpreter, homeNamespace }: Surroundings,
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
        return { ...item, failure: { reason: "UnknownKind", message, retry: true, passing: true } };
      }
      if (!resource.watchable) throw new TerminalError("InvalidManifest", `a ${raw.kind} is not a stored object`);
      const wanted = prepare(raw, resource, interpreter.rulesOf(resource));
      if (wanted.ref.namespace === homeNamespace && (isImport || isTenants(wanted))) {
        const message = `the agent runs in the namespace ${homeNamespace}, so no template may be placed there`;
        return { ...item, failure: { reason: "ReservedNamespace", message, retry: false } };
      }
      const twin = ordinals.get(wanted.identity);
      if (twin !== undefined) throw new TerminalError("InvalidManifest", `it is the same object as manifest ${twin}`);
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
  readonly #member: Surroundings;
  /** By the spec's text. */
  readonly #recent = new LRUCache<string, Resolved>({ maxSize: MAX_REMEMBERED_BYTES });

  constructor(member: Surroundings) {
    this.#member = member;
  }

  read(work: HeldWork): Resolved {
    const { specJson } = work;
    const known = this.#recent.get(specJson);
    if (known?.items.every(({ wanted }) => wanted && this.#member.discovery.find(wanted.ref) === wanted.resource))
      return known;
    const spec = specOf(work);
    const resolved = { spec, items: resolve(spec, this.#member, work.urgent) };
    this.#recent.set(specJson, resolved, { size: specJson.length || 1 });
    return resolved;
  }
}
