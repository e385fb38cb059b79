import { type CST, isMap, isSeq, type ParsedNode } from "yaml";
import { type Edit, NO_SUCH_PATH, ROOT_REMOVED } from "./pointer.ts";
import { Problem } from "./problem.ts";
import { type Span, splice } from "./splice.ts";
import { type Collection, childAt, expandAliases, locate, type Place, parseTree, type Tree } from "./yaml-tree.ts";
import { afterColon, afterDash, blockText, flowText } from "./yaml-write.ts";

/** A pair of a map or an item of a list, without the comment that follows it. */
interface Entry extends Span {
  /** Just past its `:` or `-`, where it has one. */
  readonly afterIndicator: number | undefined;
  /** In flow style, the comma before it. */
  readonly comma: number | undefined;
}

const UNSUPPORTED = "the YAML is written in a form that cannot be edited there";
const OPENERS = new Set(["seq-item-ind", "explicit-key-ind", "anchor", "tag"]);

/** A node's own range takes in the line break and comments after a block. */
function endOf(text: string, node: ParsedNode): number {
  if ((isMap(node) || isSeq(node)) && !node.flow) return (entriesOf(text, node).at(-1) as Entry).end;
  const end = node.range[1];
  if (node.srcToken?.type !== "block-scalar" || text[end - 1] !== "\n") return end;
  return end - (text[end - 2] === "\r" ? 2 : 1);
}

function entriesOf(text: string, parent: Collection): Entry[] {
  const source: readonly CST.CollectionItem[] | undefined = parent.srcToken?.items;
  if (!source) throw new Problem(UNSUPPORTED);
  const items = isMap(parent)
    ? parent.items.map((pair) => pair.srcToken as CST.CollectionItem)
    : source.filter(({ start, sep, value }) => value || sep || start.some(({ type }) => OPENERS.has(type)));
  return items.map(({ start: before, key, sep = [], value }, index) => {
    const indicator = (isMap(parent) ? sep : before).find(
      ({ type }) => type === "map-value-ind" || type === "seq-item-ind",
    );
    const afterIndicator = indicator && indicator.offset + 1;
    const start = (before.find(({ type }) => OPENERS.has(type)) ?? key ?? value ?? indicator)?.offset;
    const child = childAt({ parent, index });
    const last = child ?? (isMap(parent) ? parent.items[index]?.key : undefined);
    if (start === undefined || !last) throw new Problem(UNSUPPORTED);
    const isBlank = last.range[0] === last.range[1] && !last.anchor && !last.tag;
    const end = isBlank && afterIndicator ? afterIndicator : endOf(text, last);
    return { start, end, afterIndicator, comma: before.find(({ type }) => type === "comma")?.offset };
  });
}

function lineStart(text: string, offset: number): number {
  return text.slice(0, offset).lastIndexOf("\n") + 1 || (text.startsWith("\ufeff") ? 1 : 0);
}

function lineEnd(text: string, offset: number): number {
  return offset + text.slice(offset).search(/\r?\n|$/);
}

/** The line break that the text uses, and the indentation that lines up with an offset. */
function newlineAt(text: string, offset: number): string {
  return (text.includes("\r\n") ? "\r\n" : "\n") + " ".repeat(offset - lineStart(text, offset));
}

function removeFromBlock({ text, root }: Tree, parent: Collection, entry: Entry, next: Entry | undefined): string {
  const start = lineStart(text, entry.start);
  const beginsLine = text.slice(start, entry.start).trim() === "";
  if (parent.items.length === 1) {
    // A block list may be level with its key, but `[]` may not.
    const empty = isMap(parent) ? "{}" : beginsLine && parent !== root ? "  []" : "[]";
    return splice(text, entry.start, entry.end, empty);
  }
  if (beginsLine) return splice(text, start, text.indexOf("\n", entry.end) + 1 || text.length);
  return splice(text, entry.start, next && text.slice(entry.end, next.start).trim() === "" ? next.start : entry.end);
}

function editBlock(tree: Tree, { parent, index }: Place, { operator, path, value }: Edit): string {
  const { text } = tree;
  const entries = entriesOf(text, parent);
  const entry = entries[index];
  const last = entries.at(-1) as Entry;
  const newline = newlineAt(text, last.start);
  if (entry && operator === "remove") return removeFromBlock(tree, parent, entry, entries[index + 1]);

  const written = isMap(parent) ? afterColon(value, newline) : afterDash(value, newline);
  if (!entry) {
    const end = lineEnd(text, last.end);
    return splice(text, end, end, `${newline}${isMap(parent) ? `${flowText(path.at(-1))}:` : "-"}${written}`);
  }
  if (operator === "add" && isSeq(parent)) return splice(text, entry.start, entry.start, `-${written}${newline}`);
  if (entry.afterIndicator === undefined) throw new Problem(UNSUPPORTED);
  return splice(text, entry.afterIndicator, entry.end, written);
}

function editFlow({ text }: Tree, { parent, index }: Place, { operator, path, value }: Edit): string {
  const entries = entriesOf(text, parent);
  const entry = entries[index];
  if (entry && operator === "remove") {
    const next = entries[index + 1];
    const trailing = parent.srcToken?.items[entries.length]?.start.find(({ type }) => type === "comma")?.offset;
    const after = next ? next.comma : trailing;
    if (after !== undefined) return splice(splice(text, after, after + 1), entry.start, entry.end);
    const rest = splice(text, entry.start, entry.end);
    return entry.comma === undefined ? rest : splice(rest, entry.comma, entry.comma + 1);
  }

  const written = flowText(value);
  if (!entry) {
    const last = entries.at(-1);
    const end = last?.end ?? parent.range[0] + 1;
    return splice(text, end, end, `${last ? ", " : ""}${isMap(parent) ? `${flowText(path.at(-1))}: ` : ""}${written}`);
  }
  if (isSeq(parent)) {
    return operator === "add"
      ? splice(text, entry.start, entry.start, `${written}, `)
      : splice(text, entry.start, entry.end, written);
  }
  return splice(text, entry.afterIndicator ?? entry.end, entry.end, `${entry.afterIndicator ? "" : ":"} ${written}`);
}

function editTree(tree: Tree, edit: Edit): string {
  const { text, root } = tree;
  if (edit.path.length === 0) {
    if (edit.operator === "remove") throw new Problem(ROOT_REMOVED);
    const [start] = root.range;
    const written =
      start === lineStart(text, start) ? blockText(edit.value, newlineAt(text, start)) : flowText(edit.value);
    return splice(text, start, endOf(text, root), written);
  }
  const place = locate(tree, edit.path, edit.operator === "add");
  if (place.shared.length > 0) return editTree(parseTree(expandAliases(tree, place.shared)), edit);
  if (edit.operator !== "add" && place.index >= place.parent.items.length) throw new Problem(NO_SUCH_PATH);

  const result = (place.parent.flow ? editFlow : editBlock)(tree, place, edit);
  if (edit.operator !== "remove" || isSeq(place.parent)) return result;
  // The key may have hidden an earlier or a merged one.
  const after = parseTree(result);
  const { parent, index } = locate(after, edit.path, false);
  return index < parent.items.length ? editTree(after, edit) : result;
}

/**
 * Edits the first document of a YAML text as text, so that all else keeps its comments, spelling and layout. Aliases
 * that would carry the edit to another path are written out first.
 */
export function editYaml(text: string, edit: Edit): string {
  return editTree(parseTree(text), edit);
}
