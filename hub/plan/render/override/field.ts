import { isUtf8 } from "node:buffer";
import type { FieldOverrider } from "../../../../kube/api/override-policy.ts";
import { isObject } from "../../../../kube/meta/json.ts";
import type { Budget } from "../budget.ts";
import type { Draft } from "../draft.ts";
import { editJson } from "./json-text.ts";
import { editGuarded } from "./metadata.ts";
import { MAX_DEPTH, type Outlined, TOO_DEEP } from "./outline.ts";
import { type Format, outliner } from "./outline-memo.ts";
import { parsePointer, textAt } from "./pointer.ts";
import { at, Problem } from "./problem.ts";
import { editYaml } from "./yaml-text.ts";

/** How much edited text one render keeps for the next cluster that has the same edits. */
const MAX_KEPT_CHARS = 128 * 1024 * 1024;

/** A field's string as the manifest has it, and the file in it. */
interface Field {
  readonly stored: string;
  readonly file: Outlined;
}

function decode(base64: string): string {
  const bytes = Buffer.from(base64, "base64");
  if (!isUtf8(bytes)) throw new Problem("the field does not hold UTF-8 text");
  return bytes.toString();
}

/** Pays for writing a value at a depth, where each level copies the text of those below it. */
function payFor(value: unknown, depth: number, budget: Budget): void {
  if (depth > MAX_DEPTH) throw new Problem(TOO_DEEP);
  budget.spend("value");
  if (typeof value === "string") budget.spend("char", value.length * (1 + depth / 10));
  if (!Array.isArray(value) && !isObject(value)) return;
  for (const [key, child] of Object.entries(value)) {
    payFor(key, depth, budget);
    payFor(child, depth + 1, budget);
  }
}

/** Edits the JSON or YAML that string fields hold, for all the variants of one render. */
export class FileEditor {
  readonly #budget: Budget;
  readonly #outline: ReturnType<typeof outliner>;
  /** What was last written to each field, by format and path, so that the next overrider need not parse it. */
  readonly #written = new Map<string, Field>();
  /** What each overrider last made, and of what. */
  readonly #results = new Map<FieldOverrider, { readonly from: string; readonly to: Field }>();
  #keptChars = 0;

  constructor(budget: Budget) {
    this.#budget = budget;
    this.#outline = outliner(budget);
  }

  /** Where the kind stores the field in base64, it stays so. */
  apply(draft: Draft, overrider: FieldOverrider): void {
    const { fieldPath } = overrider;
    at(fieldPath, () => {
      const path = parsePointer(fieldPath, this.#budget);
      const from = textAt(draft.manifest, path);
      const format = overrider.yaml?.length ? "yaml" : "json";
      const encoded = draft.rules.base64Field === path[0];
      // Telling two strings apart is at worst a comparison of memory.
      this.#budget.spend("char", from.length / 200);
      const known = this.#results.get(overrider);
      const to = known?.from === from ? known.to : this.#edit(from, overrider, format, encoded);
      this.#written.set(format + fieldPath, to);
      if (!known && this.#keptChars < MAX_KEPT_CHARS) {
        this.#keptChars += to.stored.length + (encoded ? to.file.text.length : 0);
        this.#results.set(overrider, { from, to });
      }
      editGuarded(draft, { operator: "replace", path, value: to.stored });
    });
  }

  #edit(from: string, overrider: FieldOverrider, format: Format, encoded: boolean): Field {
    const budget = this.#budget;
    if (encoded) budget.spend("char", from.length / 2);
    const last = this.#written.get(format + overrider.fieldPath);
    let file = last?.stored === from ? last.file : undefined;
    for (const { subPath, operator, value } of overrider[format] ?? []) {
      const text = file?.text ?? (encoded ? decode(from) : from);
      file = at(subPath, () => {
        if (operator !== "remove" && value === undefined) throw new Problem(`${operator} needs a value`);
        const path = parsePointer(subPath, budget);
        budget.spend("edit", 2);
        budget.spend("char", text.length / 2);
        payFor(value, path.length, budget);
        const edit = format === "yaml" ? editYaml : editJson;
        return edit(file ?? this.#outline(text, format), { operator, path, value }, budget);
      });
    }
    if (!file) throw new Problem("it has no edits");
    return { file, stored: encoded ? Buffer.from(file.text).toString("base64") : file.text };
  }
}
