import { isObject } from "../../../../kube/meta/json.ts";
import type { Budget } from "../budget.ts";
import type { Serialiser } from "../serialiser.ts";
import type { OverrideRule } from "./select.ts";

/** For each of a Work's two annotations. All of an object's annotations together may hold 256 KiB. */
export const MAX_RECORD_BYTES = 32 * 1024;

/** Writes Karmada's record of applied rules, a JSON list of `{policyName, overriders}`, for the variants of a render. */
export class Recorder {
  readonly #budget: Budget;
  readonly #serialiser: Serialiser;
  readonly #stripped = new Map<unknown, unknown>();

  constructor(budget: Budget, serialiser: Serialiser) {
    this.#budget = budget;
    this.#serialiser = serialiser;
  }

  /** A record that is too long loses its values, then its overriders, then its last policies. */
  recordOf(rules: readonly OverrideRule[], { secret }: { secret: boolean }): string | undefined {
    if (rules.length === 0) return undefined;
    const withAll = (shown: (overriders: unknown) => unknown): string | undefined => {
      const items = this.#fitting(rules, ({ policy, overriders }) => [policy.name, shown(overriders)]);
      return items.length === rules.length ? `[${items.join(",")}]` : undefined;
    };
    const names = (): string[] => [...new Set(rules.map(({ policy }) => policy.name))];
    return (
      (secret ? undefined : withAll((overriders) => overriders)) ??
      withAll((overriders) => this.#withoutValues(overriders)) ??
      `[${this.#fitting(names(), (name) => [name, {}]).join(",")}]`
    );
  }

  /** As many items as a record has room for. */
  #fitting<T>(all: readonly T[], itemOf: (each: T) => [policyName: string, overriders: unknown]): string[] {
    const items: string[] = [];
    let bytes = 1;
    for (const each of all) {
      const [name, overriders] = itemOf(each);
      const item = `{"overriders":${this.#serialiser.text(overriders)},"policyName":${this.#serialiser.text(name)}}`;
      if (item.length > MAX_RECORD_BYTES) break;
      this.#budget.spend("value");
      this.#budget.spend("char", item.length);
      bytes += Buffer.byteLength(item) + 1;
      if (bytes > MAX_RECORD_BYTES) break;
      items.push(item);
    }
    return items;
  }

  #withoutValues(node: unknown): unknown {
    if (!Array.isArray(node) && !isObject(node)) return node;
    if (!this.#stripped.has(node)) {
      const kept = Object.entries(node).filter(([key]) => key !== "value");
      this.#budget.spend("value", 1 + kept.length);
      const entries = kept.map(([key, child]): [string, unknown] => [key, this.#withoutValues(child)]);
      this.#stripped.set(node, Array.isArray(node) ? entries.map(([, child]) => child) : Object.fromEntries(entries));
    }
    return this.#stripped.get(node);
  }
}
