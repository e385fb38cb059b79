import { hash } from "node:crypto";
import { canonicalJson, isObject } from "../../../kube/meta/json.ts";
import type { Budget } from "./budget.ts";

/** Sorting the keys of a map costs more for each key, the more there are. */
const WIDE = 100;

/** `canonicalJson` and `hashJson` for values that share parts: each part is written once, and must not change after. */
export class Serialiser {
  readonly #budget: Budget;
  readonly #written = new Map<unknown, string>();

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  text(value: unknown): string {
    const isList = Array.isArray(value);
    if (!isList && !isObject(value)) {
      if (typeof value === "string") this.#budget.spend("char", 2 * value.length);
      return canonicalJson(value);
    }
    const known = this.#written.get(value);
    if (known) {
      // Reading a character makes V8 join the pieces of a string for good, so each further use is a plain copy.
      known.charCodeAt(0);
      return known;
    }
    let members = "";
    if (isList) {
      this.#budget.spend("value", 1 + value.length / 2);
      for (const item of value) members += `${members && ","}${this.text(item)}`;
    } else {
      const keys = Object.keys(value);
      this.#budget.spend("value", 1 + keys.length * (keys.length > WIDE ? 3 : 1));
      for (const key of keys.sort()) {
        if (value[key] !== undefined) members += `${members && ","}${this.text(key)}:${this.text(value[key])}`;
      }
    }
    const text = isList ? `[${members}]` : `{${members}}`;
    this.#written.set(value, text);
    return text;
  }

  hash(value: unknown): string {
    const text = this.text(value);
    this.#budget.spend("char", text.length);
    return hash("sha256", text, "base64url").slice(0, 22);
  }
}
