import { CUSTOMIZATIONS, type Customization } from "../../kube/api/customization.ts";
import { byTarget, type Definition, type Parcel, parcelOf } from "../../kube/api/definitions.ts";
import { KIND_RULES, type KindRuleObject } from "../../kube/api/kind-rule.ts";
import { Definitions } from "../../kube/kinds/definitions.ts";
import { jsonEqual } from "../../kube/meta/json.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { Uses } from "./state.ts";

/**
 * The KindRules and ResourceInterpreterCustomizations, on every replica. It gives them to the hub's interpreter once
 * they are compiled, and keeps what agents need of them.
 */
export class InterpreterCache {
  readonly rules: Informer<KindRuleObject>;
  readonly customizations: Informer<Customization>;
  readonly compiled: Definitions;
  readonly #parcels = new Map<string, Parcel>();
  readonly #parcelHandlers = new Set<(kind: string) => void>();
  #isStale = false;

  constructor({ client, log, watches, interpreter }: Uses<"watches" | "interpreter">) {
    this.rules = new Informer(client, KIND_RULES, { log, watches });
    this.customizations = new Informer(client, CUSTOMIZATIONS, { log, watches });
    this.compiled = new Definitions(interpreter);
    const onChange = (after: { spec: unknown } | undefined, before: { spec: unknown } | undefined): void => {
      if (this.#isStale || jsonEqual(after?.spec, before?.spec)) return;
      // A list announces each of its objects in turn, and one reading does for them all.
      this.#isStale = true;
      queueMicrotask(() => this.#read());
    };
    this.rules.subscribe(onChange, client.signal);
    this.customizations.subscribe(onChange, client.signal);
  }

  /** False, too, while a change is being compiled, so that nothing is planned by rules that no longer hold. */
  get isFollowing(): boolean {
    return this.rules.isFollowing && this.customizations.isFollowing && !this.#isStale && this.compiled.isSettled;
  }

  /** By kind. The map is always the same one. */
  get parcels(): ReadonlyMap<string, Parcel> {
    return this.#parcels;
  }

  async synced(): Promise<void> {
    await Promise.all([this.rules.synced(), this.customizations.synced()]);
    await this.compiled.settled();
  }

  /** What agents need for a kind has changed. */
  onParcel(handler: (kind: string) => void, signal: AbortSignal): void {
    this.#parcelHandlers.add(handler);
    signal.addEventListener("abort", () => this.#parcelHandlers.delete(handler), { once: true });
  }

  #read(): void {
    this.#isStale = false;
    const definitions = [
      ...this.rules.list().map(({ metadata: { name }, spec }): Definition => ({ kind: "KindRule", name, spec })),
      ...this.customizations
        .list()
        .map(({ metadata: { name }, spec }): Definition => ({ kind: "ResourceInterpreterCustomization", name, spec })),
    ];
    this.compiled.set(definitions);
    const groups = byTarget(definitions);
    for (const kind of new Set([...this.#parcels.keys(), ...groups.keys()])) {
      const parcel = parcelOf(groups.get(kind) ?? []);
      if (parcel?.hash === this.#parcels.get(kind)?.hash) continue;
      if (parcel) this.#parcels.set(kind, parcel);
      else this.#parcels.delete(kind);
      for (const handler of this.#parcelHandlers) handler(kind);
    }
  }
}
