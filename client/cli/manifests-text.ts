import { dig, isObject, type JsonObject, parseJson } from "../../kube/meta/json.ts";
import { breaksIn, ManifestError } from "./manifests-error.ts";
import { type Document, YamlReader } from "./manifests-yaml.ts";

/** An object, and the line where its document starts. */
export interface Found {
  readonly object: JsonObject;
  readonly line: number;
}

const REPLACEMENT = "\uFFFD";

function decode(bytes: Uint8Array): { text: string; isDamaged: boolean } {
  const mark = Buffer.from(bytes.subarray(0, 2)).toString("hex");
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[mark] ?? "utf-8";
  try {
    return { text: new TextDecoder(encoding, { fatal: true }).decode(bytes), isDamaged: false };
  } catch {
    return { text: new TextDecoder(encoding).decode(bytes), isDamaged: true };
  }
}

/** kubectl cuts a file at every line that starts with `---`, before any parser sees it. */
function* piecesOf(text: string): Generator<{ text: string; line: number }> {
  const lines = text.split(/\r\n?|\n/);
  if (lines.at(-1) === "") lines.pop();
  let start = 0;
  for (const [index, line] of [...lines, "---"].entries()) {
    // Files that were joined with `cat` have a BOM each.
    if (!/^\uFEFF?---/.test(line)) continue;
    if (!/^\uFEFF?---\s*(#|$)/.test(line)) throw new ManifestError(index + 1, 'only a comment may follow "---"');
    yield { text: `${lines.slice(start, index).join("\n")}\n`.replace(/^\uFEFF+/, ""), line: start + 1 };
    start = index + 1;
  }
}

/** The JSON object that opens the text, if one does. */
function leadingJson(text: string): { value: unknown; length: number } | undefined {
  if (!text.startsWith("{")) return undefined;
  let depth = 0;
  let isQuoted = false;
  for (const { 0: token, index } of text.matchAll(/\\.|["{}]/g)) {
    if (token === '"') isQuoted = !isQuoted;
    else if (!isQuoted && token === "{") depth++;
    else if (!isQuoted && token === "}" && --depth === 0) {
      try {
        return { value: parseJson(text.slice(0, index + 1)), length: index + 1 };
      } catch {
        break;
      }
    }
  }
  return undefined;
}

/** What is not JSON gets its chance as YAML, as in kubectl, which therefore takes a trailing comma. */
function* documentsOf(whole: string): Generator<Document> {
  const yaml = new YamlReader();
  for (let { text, line } of piecesOf(whole)) {
    for (;;) {
      const start = Math.max(0, text.search(/\S/));
      const json = leadingJson(text.slice(start));
      if (!json) break;
      yield { value: json.value, line: line + breaksIn(text.slice(0, start)) };
      line += breaksIn(text.slice(0, start + json.length));
      text = text.slice(start + json.length);
    }
    if (text.trim()) yield yaml.read(text, line);
  }
}

/** Whatever has `items` is a list to kubectl. `path` leads from the document to the value. */
function* objectsOf(value: unknown, line: number, path = ""): Generator<Found> {
  const subject = path || "the document";
  if (!isObject(value)) throw new ManifestError(line, `${subject} is not an object with an apiVersion and a kind`);
  const isList = "items" in value;
  for (const field of isList ? ["kind"] : ["apiVersion", "kind", "metadata.name"]) {
    const found = dig(value, ...field.split(".")) ?? "";
    if (found === "") throw new ManifestError(line, `${subject} has no ${field}`);
    if (typeof found !== "string") throw new ManifestError(line, `${field} of ${subject} is not text; quote it`);
  }
  if (!isList) return yield { object: value, line };
  const items = value.items ?? [];
  if (!Array.isArray(items)) throw new ManifestError(line, `items of ${subject} is not a list`);
  // An API server leaves the type out of the items of, say, a PodList.
  const type = { apiVersion: value.apiVersion, kind: String(value.kind).replace(/List$/, "") };
  for (const [index, item] of items.entries()) {
    const typed = isObject(item) && !item.apiVersion && !item.kind ? { ...item, ...type } : item;
    yield* objectsOf(typed, line, `${path && `${path}.`}items[${index}]`);
  }
}

/** The objects that `kubectl apply` would find in a file. Throws a ManifestError. */
export function parseManifests(bytes: Uint8Array): Found[] {
  const { text, isDamaged } = decode(bytes);
  const found = [...documentsOf(text)].flatMap(({ value, line }) =>
    value === null ? [] : [...objectsOf(value, line)],
  );
  // Another encoding does no harm in a comment. In a value, kubectl would store U+FFFD without a word.
  const spoilt = isDamaged && found.find(({ object }) => JSON.stringify(object).includes(REPLACEMENT));
  if (!spoilt) return found;
  const lines = text.split(/\r\n?|\n/).slice(spoilt.line - 1);
  const line = spoilt.line + lines.findIndex((each) => each.includes(REPLACEMENT));
  throw new ManifestError(line, "it holds bytes that are not UTF-8; save the file as UTF-8");
}
