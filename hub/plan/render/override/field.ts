import { isUtf8 } from "node:buffer";
import type { FieldOverrider } from "../../../../kube/api/override-policy.ts";
import { groupKind, type Manifest } from "../../../../kube/objects.ts";
import { editJson } from "./json-text.ts";
import { guarded } from "./metadata.ts";
import { editValue, parsePointer, textAt } from "./pointer.ts";
import { at, Problem } from "./problem.ts";
import { editYaml } from "./yaml-text.ts";

const BASE64_FIELD = new Map([
  ["Secret", "data"],
  ["ConfigMap", "binaryData"],
]);

function decode(base64: string): string {
  const bytes = Buffer.from(base64, "base64");
  if (!isUtf8(bytes)) throw new Problem("the field does not hold UTF-8 text");
  return bytes.toString();
}

/** Edits the JSON or YAML that a string field holds. Where the kind stores that field in base64, it stays so. */
export function applyFieldOverrider(manifest: Manifest, { fieldPath, json = [], yaml = [] }: FieldOverrider): void {
  at(fieldPath, () => {
    const path = parsePointer(fieldPath);
    const stored = textAt(manifest, path);
    const encoded = BASE64_FIELD.get(groupKind(manifest)) === path[0];
    const [operations, edit] = yaml.length > 0 ? [yaml, editYaml] : [json, editJson];
    let text = encoded ? decode(stored) : stored;
    for (const { subPath, operator, value } of operations) {
      text = at(subPath, () => {
        if (operator !== "remove" && value === undefined) throw new Problem(`${operator} needs a value`);
        return edit(text, { operator, path: parsePointer(subPath), value });
      });
    }
    const value = encoded ? Buffer.from(text).toString("base64") : text;
    guarded(manifest, path, () => editValue(manifest, { operator: "replace", path, value }));
  });
}
