import { type ErrorCode, isAlias, isMap, isScalar, isSeq, type ParsedNode, parseDocument, type YAMLMap } from "yaml";
import { isObject, type JsonObject } from "../../kube/meta/json.ts";
import { breaksIn, ManifestError } from "./manifests-error.ts";
import { indentContinuations } from "./manifests-indent.ts";
import { asJson, asKey, resolvePlain, resolveTagged, type Scalar } from "./manifests-scalars.ts";

/** A document's value, and the line where it starts. */
export interface Document {
  readonly value: unknown;
  readonly line: number;
}

interface Anchored {
  readonly node: ParsedNode;
  readonly value: unknown;
  readonly bytes: number;
}

const MAX_ALIASED_BYTES = 16 * 2 ** 20;
const OPTIONS = { schema: "failsafe", resolveKnownTags: false, uniqueKeys: false, prettyErrors: false } as const;
const CONTROL = /[^\P{Cc}\t\n]/u;

/** The parser's own messages may quote the text. */
const CAUSES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "a backslash in double quotes starts no known escape",
  BAD_INDENT: "the indentation is wrong, or a bracket is not closed",
  BAD_SCALAR_START: "a value that starts with this character needs quotes",
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value that holds ": " needs quotes',
  BLOCK_IN_FLOW: "a comma or a closing bracket is missing",
  MISSING_CHAR: "a quote, colon, comma, dash or bracket is missing",
  MULTILINE_IMPLICIT_KEY: 'a key lacks its ": ", or the indentation is wrong',
  MULTIPLE_DOCS: 'kubectl would ignore this document; put "---" before it',
  RESOURCE_EXHAUSTION: "it is nested too deeply",
  TAB_AS_INDENT: "YAML is indented with spaces, not tabs",
};

/** What comes along when text is copied from a page, and is hard to see from the parser's complaint. */
const STRAYS: readonly (readonly [line: RegExp, cause: string])[] = [
  [/^\s*```/, "a Markdown fence is not part of a manifest"],
  [/^\s*\/[/*]/, 'a comment starts with "#"'],
  [/^ *\u00a0|[:-]\u00a0/, "it has a no-break space where YAML needs a plain one"],
];

function parse(text: string): { root: ParsedNode | null; fault?: { offset: number; cause: string } } {
  const { contents: root, errors } = parseDocument(text, OPTIONS);
  // kubectl needs no space between a closing quote and a comment.
  const error = errors.find(({ message }) => !message.startsWith("Comments must be separated"));
  if (!error) return { root };
  const offset = Math.min(error.pos[0], text.trimEnd().length);
  const line = text.slice(text.slice(0, offset).lastIndexOf("\n") + 1).split("\n", 1)[0] ?? "";
  const cause = STRAYS.find(([pattern]) => pattern.test(line))?.[1] ?? CAUSES[error.code];
  return { root, fault: { offset, cause: cause ?? "this is not valid YAML or JSON" } };
}

/** Reads the YAML documents of one file as kubectl does. They share one allowance for what aliases repeat. */
export class YamlReader {
  readonly #anchors = new Map<string, Anchored>();
  #text = "";
  #firstLine = 1;
  /** Roughly the size of all that has been read, with its aliases written out. */
  #bytes = 0;
  #aliasedBytes = 0;

  read(text: string, firstLine: number): Document {
    this.#anchors.clear();
    this.#firstLine = firstLine;
    // In YAML 1.1, NEL is a line break.
    this.#text = text.replaceAll("\u0085", "\n");
    const control = this.#text.search(CONTROL);
    if (control >= 0) this.#fail(control, "it holds a control character; is the file UTF-8, or UTF-16 with a BOM?");
    let { root, fault } = parse(this.#text);
    if (fault) {
      this.#text = indentContinuations(this.#text);
      ({ root, fault } = parse(this.#text));
    }
    if (fault) this.#fail(fault.offset, fault.cause);
    return { value: this.#value(root), line: this.#lineAt(root?.range[0] ?? 0) };
  }

  #lineAt(offset: number): number {
    return this.#firstLine + breaksIn(this.#text.slice(0, offset));
  }

  #fail(at: number | ParsedNode, message: string): never {
    throw new ManifestError(this.#lineAt(typeof at === "number" ? at : at.range[0]), message);
  }

  #value(node: ParsedNode | null): unknown {
    if (!node) return null;
    if (isAlias(node)) return this.#follow(node).value;
    const before = this.#bytes;
    this.#bytes += 4;
    // An alias inside its own anchor must not find an earlier anchor of that name.
    if (node.anchor) this.#anchors.delete(node.anchor);
    let value: unknown;
    if (isMap(node)) value = this.#mapping(node);
    else if (isSeq(node)) value = node.items.map((item) => this.#value(item as ParsedNode));
    else value = asJson(this.#scalar(node));
    if (value === undefined) this.#fail(node, "JSON has no infinity or NaN; quote the value");
    if (node.anchor) this.#anchors.set(node.anchor, { node, value, bytes: this.#bytes - before });
    return value;
  }

  #follow(alias: ParsedNode & { source: string }): Anchored {
    const anchored = this.#anchors.get(alias.source);
    if (!anchored)
      this.#fail(alias, 'an alias names no anchor that ends before it; text that starts with "*" needs quotes');
    this.#bytes += anchored.bytes;
    this.#aliasedBytes += anchored.bytes;
    if (this.#aliasedBytes > MAX_ALIASED_BYTES) this.#fail(alias, "the file's aliases expand to more than 16 MiB");
    return anchored;
  }

  #scalar(node: ParsedNode): Scalar {
    if (!isScalar(node)) this.#fail(node, "a key cannot be a list or a mapping; is this an unrendered {{ template }}?");
    const { source, tag, type } = node;
    this.#bytes += source.length;
    if (!tag) return type === "PLAIN" ? resolvePlain(source) : source;
    const value = resolveTagged(tag, source);
    return value === undefined ? this.#fail(node, "the value does not fit its tag") : value;
  }

  #key(node: ParsedNode): string {
    if (node.anchor) this.#value(node);
    const key = this.#scalar(isAlias(node) ? this.#follow(node).node : node);
    return key === null ? this.#fail(node, "a key cannot be null; quote it") : asKey(key);
  }

  /** The last word on a key wins, even where that is a merge: kubectl departs from the standard there. */
  #mapping({ items }: YAMLMap.Parsed): JsonObject {
    return Object.fromEntries(
      items.flatMap(({ key, value }) => {
        const isMerge =
          isScalar(key) && key.source === "<<" && key.type === "PLAIN" && key.tag?.endsWith("str") !== true;
        if (!isMerge) return [[this.#key(key), this.#value(value)]];
        const merged = isSeq(value) ? (this.#value(value) as unknown[]) : [this.#value(value)];
        if (!merged.every(isObject)) this.#fail(key, '"<<" takes a mapping or a list of mappings');
        return merged.toReversed().flatMap(Object.entries);
      }),
    );
  }
}
