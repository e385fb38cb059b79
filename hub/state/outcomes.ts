import type { ConditionDraft } from "../../kube/meta/conditions.ts";
import type { Template } from "../model/template.ts";
import type { Delivery } from "./sync.ts";

/** What the last reconcile of a bound template came to. It is derived, so a new leader rebuilds it without a write. */
export interface Outcome {
  readonly template: Pick<Template, "apiVersion" | "hash"> & { readonly generation: number | undefined };
  readonly bindingGeneration: number | undefined;
  readonly conditions: readonly ConditionDraft[];
  /** By cluster. Empty where the Works were left as they are. */
  readonly deliveries: ReadonlyMap<string, Delivery>;
}

/** Propagation leaves each template's outcome here, by identity, and the status controller reports it. */
export class Outcomes {
  readonly #outcomes = new Map<string, Outcome>();
  readonly #handlers: ((identity: string) => void)[] = [];

  get(identity: string): Outcome | undefined {
    return this.#outcomes.get(identity);
  }

  has(identity: string): boolean {
    return this.#outcomes.has(identity);
  }

  entries(): Iterable<[identity: string, outcome: Outcome]> {
    return this.#outcomes;
  }

  /** A template that has gone has no outcome. Nor has one without a binding, unless it is a Bundle. */
  record(identity: string, outcome: Outcome | undefined): void {
    if (outcome) this.#outcomes.set(identity, outcome);
    else this.#outcomes.delete(identity);
    for (const handler of this.#handlers) handler(identity);
  }

  onChange(handler: (identity: string) => void): void {
    this.#handlers.push(handler);
  }
}
