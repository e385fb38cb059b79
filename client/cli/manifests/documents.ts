// Splits a file's text into the values of its JSON and YAML documents, as kubectl does.

import { type ErrorCode, isAlias, isMap, isScalar, isSeq, LineCounter, type ParsedNode, parseAllDocuments } from "yaml";
import { isObject, parseJson } from "../../../kube/meta/json.ts";
import { firstRefusal, toStandard } from "./dialect.ts";
import { asJson, asKey, KUBECTL_TAGS, type Scalar } from "./schema.ts";

/** A document's value, and the line where it starts. */
export interface Document {
  readonly value: unknown;
  readonly line: number;
}

/** A fault at a line of a manifest file. Its message never quotes the file, which may hold a Secret. */
export class ManifestError extends Error {
  override readonly name = "ManifestError";
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}

type Fail = (offset: number, cause: string) => never;

const MAX_ALIASED_BYTES = 16 * 2 ** 20;
const OPTIONS = {
  schema: "failsafe",
  customTags: KUBECTL_TAGS,
  resolveKnownTags: false,
  uniqueKeys: false,
  prettyErrors: false,
} as const;

/** The parser's own messages may quote the text. */
const CAUSES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "a backslash in double quotes starts no known escape",
  BAD_INDENT: "the indentation is wrong, or a bracket is not closed",
  BAD_SCALAR_START: "a value that starts with this character needs quotes",
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value that holds ": " needs quotes',
  BLOCK_IN_FLOW: "a comma or a closing bracket is missing",
  MISSING_CHAR: "a quote, colon, comma, dash or bracket is missing",
  MULTILINE_IMPLICIT_KEY: 'a key lacks its ": ", or the indentation is wrong',
  RESOURCE_EXHAUSTION: "it is nested too deeply",
  TAG_RESOLVE_FAILED: "the value does not fit its tag",
  TAB_AS_INDENT: "YAML is indented with spaces, not tabs",
};

/** What comes along when text is copied from a page, and is hard to see from the parser's complaint. */
const STRAYS: readonly (readonly [line: RegExp, cause: string])[] = [
  [/^\s*```/, "a Markdown fence is not part of a manifest"],
  [/^\s*\/[/*]/, 'a comment starts with "#"'],
  [/^ *\u00a0|[:-]\u00a0/, "it has a no-break space where YAML needs a plain one"],
];

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length;

/**
 * Turns one file's nodes into JSON. The library's `toJS` would let an explicit key win over a later merge, where
 * kubectl lets the last one win, and it bounds the number of aliases but not their size.
 */
function converter(fail: Fail): (root: ParsedNode | null) => unknown {
  const anchors = new Map<string, { node: ParsedNode; value: unknown; bytes: number }>();
  /** Roughly the size of all that has been read, with its aliases written out. */
  let bytes = 0;
  let aliasedBytes = 0;

  function entriesOf({ key, value }: { key: ParsedNode; value: ParsedNode | null }): [string, unknown][] {
    const [at] = key.range;
    if (isScalar(key) && key.source === "<<" && key.type === "PLAIN" && !key.tag?.endsWith("str")) {
      const merged = isSeq(value) ? (convert(value) as unknown[]) : [convert(value)];
      if (!merged.every(isObject)) fail(at, '"<<" takes a mapping or a list of mappings');
      return merged.toReversed().flatMap(Object.entries);
    }
    if (isScalar(key) && !key.anchor) bytes += key.source.length;
    else convert(key);
    const name = isAlias(key) ? anchors.get(key.source)?.node : key;
    if (!isScalar<Scalar>(name)) fail(at, "a key cannot be a list or a mapping; is this an unrendered {{ template }}?");
    return [[asKey((name.value as Scalar) ?? fail(at, "a key cannot be null; quote it")), convert(value)]];
  }

  function convert(node: ParsedNode | null): unknown {
    if (!node) return null;
    const [at] = node.range;
    if (isAlias(node)) {
      const anchor = anchors.get(node.source);
      if (!anchor) fail(at, 'an alias names no anchor that ends before it; text that starts with "*" needs quotes');
      bytes += anchor.bytes;
      aliasedBytes += anchor.bytes;
      return aliasedBytes > MAX_ALIASED_BYTES
        ? fail(at, "the file's aliases expand to more than 16 MiB")
        : anchor.value;
    }
    const before = bytes;
    bytes += 4 + (isScalar(node) ? node.source.length : 0);
    // An alias inside its own anchor must not find an earlier anchor of that name.
    if (node.anchor) anchors.delete(node.anchor);
    let value: unknown;
    if (isMap(node)) value = Object.fromEntries(node.items.flatMap(entriesOf));
    else if (isSeq(node)) value = node.items.map((item) => convert(item as ParsedNode));
    else value = asJson(node.value as Scalar);
    if (value === undefined) fail(at, "JSON has no infinity or NaN; quote the value");
    if (node.anchor) anchors.set(node.anchor, { node, value, bytes: bytes - before });
    return value;
  }

  return (root) => {
    anchors.clear();
    return convert(root);
  };
}

function yamlDocuments(text: string, isStandard = false): Document[] {
  const fail: Fail = (offset, cause) => {
    throw new ManifestError(lineAt(text, offset), cause);
  };
  const refusal = firstRefusal(text);
  if (refusal) fail(refusal.offset, refusal.cause);
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(text, { ...OPTIONS, lineCounter });
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error && !isStandard) return yamlDocuments(toStandard(text), true);
  if (error) {
    const offset = Math.min(error.pos[0], text.trimEnd().length);
    const line = text.split("\n")[lineAt(text, offset) - 1] ?? "";
    const stray = STRAYS.find(([pattern]) => pattern.test(line));
    fail(offset, stray?.[1] ?? CAUSES[error.code] ?? "this is not valid YAML or JSON");
  }
  const convert = converter(fail);
  return documents.map(({ contents, directives }, index) => {
    const offset = contents?.range[0] ?? 0;
    const value = convert(contents);
    const isIgnored = index > 0 && !directives.docStart && value !== null;
    if (isIgnored) fail(offset, 'kubectl would ignore this document; put "---" before it');
    return { value, line: lineCounter.linePos(offset).line };
  });
}

/** The JSON object that opens the text, if one does. */
function leadingJson(text: string): { value: unknown; length: number } | undefined {
  if (!/^\s*\{/.test(text)) return undefined;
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

/** A file may open with a stream of JSON objects. The rest is YAML, which is why kubectl takes a trailing comma. */
export function documentsOf(whole: string): Document[] {
  const documents: Document[] = [];
  // Files that were joined with `cat` have a byte-order mark each.
  let text = whole.replace(/\r\n?/g, "\n").replace(/^\uFEFF+/gm, "");
  let linesRead = 0;
  for (let json = leadingJson(text); json; json = leadingJson(text)) {
    documents.push({ value: json.value, line: linesRead + lineAt(text, text.indexOf("{")) });
    linesRead += lineAt(text, json.length) - 1;
    text = text.slice(json.length);
  }
  if (!text.trim()) return documents;
  // Unlike the parser, kubectl takes NEL for a line break, ends the last line, and needs no space in "---#".
  const yaml = text
    .replaceAll("\u0085", "\n")
    .replace(/(?<!\n)$/, "\n")
    .replace(/^---#/gm, "--- #");
  return [...documents, ...yamlDocuments("\n".repeat(linesRead) + yaml)];
}
