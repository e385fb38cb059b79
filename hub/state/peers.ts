import { type Binding, type BindingSpec, boundIdentity } from "../../kube/api/binding.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import type { Indexer } from "../../kube/runtime/cache.ts";
import { groupKeys, occupied, type Peer } from "../model/peers.ts";
import type { ScopedCaches } from "./scoped-caches.ts";

const keysOf: Indexer<Binding> = ({ metadata, spec }) => groupKeys(metadata.namespace, spec);

/** All that a workload's peers read of it. */
function bearing({ spec }: Binding): unknown {
  return [spec.workloadAffinityGroups, spec.clusters?.length, occupied(spec), spec.placement, spec.failover];
}

/**
 * The members of each group of `workloadAffinity`. They follow from the cached bindings, so a new leader has them. Only
 * the leader knows the placements that it has planned but not yet stored.
 */
export class PeerIndex {
  readonly #bindings: ScopedCaches<Binding>;
  readonly #planned = new Map<string, Peer & { readonly keys: readonly string[] }>();
  #onChange: (key: string) => void = () => {};

  constructor(bindings: ScopedCaches<Binding>) {
    this.#bindings = bindings;
  }

  /** A workload whose binding is being written is listed twice: as stored, and as planned. */
  membersOf(key: string): Peer[] {
    const stored = this.#bindings.find(keysOf, key).map((each) => ({ identity: boundIdentity(each), spec: each.spec }));
    return [...stored, ...this.#planned.values().filter(({ keys }) => keys.includes(key))];
  }

  /** Starts a leader's term, during which `onChange` hears of each group in which a member has come, gone or moved. */
  open(term: AbortSignal, onChange: (key: string) => void): void {
    this.#planned.clear();
    this.#onChange = onChange;
    term.addEventListener("abort", () => this.#planned.clear(), { once: true });
    this.#bindings.subscribe((after, before) => {
      if (!after?.spec.workloadAffinityGroups && !before?.spec.workloadAffinityGroups) return;
      if (after && before && jsonEqual(bearing(after), bearing(before))) return;
      for (const binding of [after, before]) for (const key of binding ? keysOf(binding) : []) onChange(key);
    }, term);
  }

  /**
   * Shows a plan's placement to its peers. Call it before anything is awaited, or two plans each find the other absent.
   * A write that fails may yet take effect, so it stays until `release`.
   */
  reserve(identity: string, binding: { namespace?: string | undefined; spec: BindingSpec } | undefined): void {
    const keys = binding ? groupKeys(binding.namespace, binding.spec) : [];
    // An earlier plan was never stored, and its peers may have gone by it.
    if (!jsonEqual(this.#planned.get(identity)?.spec, keys.length > 0 ? binding?.spec : undefined)) this.drop(identity);
    if (binding && keys.length > 0)
      this.#planned.set(identity, { identity, spec: binding.spec, isPlanned: true, keys });
  }

  /** The binding holds the placement now. */
  release(identity: string): void {
    this.#planned.delete(identity);
  }

  /** What was planned will not be stored. */
  drop(identity: string): void {
    for (const key of this.#planned.get(identity)?.keys ?? []) this.#onChange(key);
    this.release(identity);
  }
}
