import { Composer, type CST, type Document, isAlias, isMap, isScalar, Lexer, type ParsedNode, Parser } from "yaml";
import type { Budget } from "../budget.ts";
import { endOf, MAX_DEPTH, NONE, type Outlined, type Part, type Placed, TOO_DEEP } from "./outline.ts";
import { Problem } from "./problem.ts";

/** Every scalar is kept as a string, so nothing is interpreted. An entry's children are its key, indicator and value. */
export interface YamlPart extends Part {
  readonly children: readonly YamlPart[];
  /** A map or list in flow style, or a scalar without quotes. A `pair` is a map without braces in a flow list. */
  readonly style?: "flow" | "pair" | "plain" | undefined;
  readonly tag?: string | undefined;
  /** Set on a part that has an anchor. It tells the part from others of the same name, and its copies keep it. */
  readonly anchor?: symbol | undefined;
  /** What an alias stands for. */
  readonly target?: YamlPart | undefined;
  /** Whether there may be an anchor or alias in it. */
  readonly linked?: boolean;
}

export type YamlFile = Outlined<YamlPart>;

/** The `:` or `-` of an entry. */
export const INDICATOR: YamlPart = { type: "indicator", length: 1, children: NONE, offsets: NONE };
const BLANK: YamlPart = { type: "scalar", name: "", style: "plain", length: 0, children: NONE, offsets: NONE };

const INVALID_YAML = "the field does not hold valid YAML";
const OPENERS = new Set(["seq-item-ind", "explicit-key-ind", "anchor", "tag"]);
/** A few lines of aliases to aliases can stand for billions of values. */
const MAX_VALUES = 5_000_000;
/** The library reads all `%TAG` directives again for each tag. */
const MAX_DIRECTIVE_CHARS = 1_000;
/** The library looks through a key once for each key that it lies in, so tokens below this depth cost more. */
const SHALLOW = 16;

/** Runs the library's three stages a token at a time, so that it stops as soon as the text is too long or too deep. */
function* documentsOf(text: string, budget: Budget): Generator<Document.Parsed> {
  const parser = new Parser();
  const composer = new Composer({ schema: "failsafe", keepSourceTokens: true, uniqueKeys: false });
  let directiveChars = 0;
  budget.spend("yamlToken", 10);
  // The library takes a byte order mark for indentation. A line break in its place keeps every offset.
  for (const lexeme of new Lexer().lex(text.replace(/^\ufeff/, "\n"))) {
    budget.spend("yamlToken");
    budget.spend("parsedChar", lexeme.length);
    budget.spend("item", 2 * Math.max(0, parser.stack.length - SHALLOW));
    for (const token of parser.next(lexeme)) {
      if (token.type === "directive") directiveChars += token.source.length;
      if (directiveChars > MAX_DIRECTIVE_CHARS)
        throw new Problem(`its directives are longer than ${MAX_DIRECTIVE_CHARS} characters`);
      if (token.type === "error") throw new Problem(INVALID_YAML);
      if (token.type === "document") budget.spend("yamlToken", 3);
      yield* composer.next(token);
    }
    // The stack also holds the document, and the scalar being read.
    if (parser.stack.length > MAX_DEPTH + 2) throw new Problem(TOO_DEEP);
  }
  for (const token of parser.end()) yield* composer.next(token);
  yield* composer.end();
}

function firstDocument(text: string, budget: Budget): Document.Parsed {
  const { stackTraceLimit } = Error;
  // The library makes an Error for each flaw and each unknown tag, and their stacks would cost more than the parse.
  Error.stackTraceLimit = 0;
  try {
    for (const document of documentsOf(text, budget)) {
      if (document.contents && document.contents.range[0] < document.contents.range[1]) return document;
    }
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
  throw new Problem("the field holds no YAML document");
}

export function resolve(part: YamlPart): YamlPart {
  return part.target ?? part;
}

function outlineOf(text: string, document: Document.Parsed): Placed<YamlPart> {
  /** With the values and levels that each stands for. It is undefined while its own content is being read. */
  const anchors = new Map<string, { part: YamlPart; values: number; levels: number } | undefined>();
  let values = 0;
  let deepest = 0;

  function count(more: number, depth: number): void {
    values += more;
    deepest = Math.max(deepest, depth);
    if (values > MAX_VALUES) throw new Problem(`its aliases stand for more than ${MAX_VALUES / 1e6} million values`);
    if (depth > MAX_DEPTH) throw new Problem(TOO_DEEP);
  }

  function entryOf(item: CST.CollectionItem, keyNode: ParsedNode | undefined, node: ParsedNode | null, depth: number) {
    const marks = keyNode ? (item.sep ?? []) : item.start;
    const indicator = marks.find(({ type }) => type === "map-value-ind" || type === "seq-item-ind")?.offset;
    const key = keyNode && read(keyNode, depth);
    const isBlank = !node || (node.range[0] === node.range[1] && !node.anchor && !node.tag);
    const blankAt = indicator === undefined ? (key ? endOf(key) : (node as ParsedNode).range[0]) : indicator + 1;
    const value = isBlank ? { part: BLANK, start: blankAt } : read(node, depth);
    const opener = item.start.find(({ type }) => OPENERS.has(type)) ?? item.key ?? item.value;
    const start = opener?.offset ?? indicator ?? value.start;
    const placed = indicator === undefined ? [value] : [{ part: INDICATOR, start: indicator }, value];
    if (key) placed.unshift(key);
    const children = placed.map(({ part }) => part);
    const offsets = placed.map((child) => child.start - start);
    const linked = children.some((child) => child.linked);
    const part: YamlPart = { type: "entry", name: key && resolve(key.part).name, children, offsets, linked };
    return { part, start };
  }

  function content(node: ParsedNode, depth: number): YamlPart {
    const [start, end] = node.range;
    const leaf = { children: NONE, offsets: NONE };
    if (isAlias(node)) {
      const anchored = anchors.get(node.source);
      if (!anchored) throw new Problem(anchors.has(node.source) ? "an alias in it refers to itself" : INVALID_YAML);
      count(anchored.values, depth + anchored.levels);
      return { type: "alias", length: end - start, target: anchored.part, linked: true, ...leaf };
    }
    count(1, depth);
    const tag = node.tag && document.directives.tagString(node.tag);
    if (isScalar(node)) {
      // A block scalar's range takes in the line break after it.
      const hasBreak = node.srcToken?.type === "block-scalar" && text[end - 1] === "\n";
      const length = end - start - (hasBreak ? (text[end - 2] === "\r" ? 2 : 1) : 0);
      const style = node.type === "PLAIN" ? "plain" : undefined;
      return { type: "scalar", length, children: NONE, offsets: NONE, name: node.source, style, tag };
    }
    const source: readonly CST.CollectionItem[] = node.srcToken?.items ?? [];
    const entries = isMap(node)
      ? node.items.map(({ srcToken, key, value }) => entryOf(srcToken ?? { start: [] }, key, value, depth + 1))
      : source
          .filter((item) => item.value || item.sep || item.start.some(({ type }) => OPENERS.has(type)))
          .map((item, index) => entryOf(item, undefined, node.items[index] ?? null, depth + 1));
    const style = node.srcToken ? (node.flow ? "flow" : undefined) : "pair";
    return {
      type: isMap(node) ? "map" : "list",
      length: style === "flow" ? end - start : undefined,
      children: entries.map(({ part }) => part),
      offsets: entries.map((entry) => entry.start - start),
      style,
      tag,
      linked: entries.some(({ part }) => part.linked),
    };
  }

  function read(node: ParsedNode, depth: number): Placed<YamlPart> {
    const [start] = node.range;
    if (!node.anchor) return { part: content(node, depth), start };
    const before = { values, deepest };
    anchors.set(node.anchor, undefined);
    deepest = depth;
    const part = { ...content(node, depth), anchor: Symbol(), linked: true };
    // An anchor of the same name inside it comes later in the text, and so wins.
    if (!anchors.get(node.anchor))
      anchors.set(node.anchor, { part, values: values - before.values, levels: deepest - depth });
    deepest = Math.max(deepest, before.deepest);
    return { part, start };
  }

  return read(document.contents as ParsedNode, 0);
}

/** Outlines the first document that is not empty. */
export function outlineYaml(text: string, budget: Budget): YamlFile {
  const document = firstDocument(text, budget);
  // The parser's own messages quote the text.
  if (document.errors.length > 0) throw new Problem(INVALID_YAML);
  const { part, start } = outlineOf(text, document);
  return { text, document: { type: "document", children: [part], offsets: [start], linked: part.linked ?? false } };
}

/** Outlines one entry that an edit has written, given the text that must stand round it for it to be YAML. */
export function outlineEntry(before: string, entry: string, after: string, budget: Budget): YamlPart {
  const text = before + entry + after;
  const document = firstDocument(text, budget);
  // The handle of a tag may be declared at the top of the file.
  if (document.errors.some(({ code }) => code !== "TAG_RESOLVE_FAILED"))
    throw new Problem("the result is not valid YAML");
  return outlineOf(text, document).part.children[0] as YamlPart;
}
