import type { KindRules } from "../../../kube/kinds/rules.ts";
import { isObject, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import type { Budget } from "./budget.ts";
import { childOf, setKey } from "./override/pointer.ts";

/**
 * One variant of a manifest in the making. It shares with the template, and with policies, every object and list that
 * it does not change, so a variant costs what its changes cost.
 */
export class Draft {
  /** For reading. Change only what `open` or `writable` returns. */
  manifest: Manifest;
  readonly rules: KindRules;
  readonly budget: Budget;
  readonly #copies = new Set<unknown>();

  constructor(shared: Manifest, rules: KindRules, budget: Budget) {
    this.manifest = shared;
    this.rules = rules;
    this.budget = budget;
  }

  /** Makes the objects and lists along a path this draft's own, and returns the last. The path must exist. */
  open(path: readonly string[]): unknown {
    this.budget.spend("value", path.length);
    this.manifest = this.#own(this.manifest);
    return path.reduce((parent: unknown, key) => this.#ownChild(parent, ...childOf(parent, key)), this.manifest);
  }

  /** The manifest as it is now. Later changes go to copies, and leave it alone. */
  snapshot(): Manifest {
    this.#copies.clear();
    return this.manifest;
  }

  /** For code that sets numbers in a manifest in place: whatever it reaches through this view is copied first. */
  writable(): Manifest {
    const view = (own: object): object =>
      new Proxy(own, {
        get: (parent: JsonObject, key: string) => {
          const child = parent[key];
          return isObject(child) || Array.isArray(child) ? view(this.#ownChild(parent, key, child)) : child;
        },
      });
    return view(this.open([]) as Manifest) as Manifest;
  }

  #ownChild<T>(parent: unknown, key: string, child: T): T {
    const own = this.#own(child);
    if (own !== child) setKey(parent as JsonObject, key, own);
    return own;
  }

  #own<T>(value: T): T {
    if (this.#copies.has(value) || !(Array.isArray(value) || isObject(value))) return value;
    if (Array.isArray(value)) this.budget.spend("item", value.length);
    else this.budget.spend("value", Object.keys(value).length);
    const copy = (Array.isArray(value) ? [...value] : { ...value }) as T;
    this.#copies.add(copy);
    return copy;
  }
}
