import type { Budget } from "../budget.ts";
import { childAt, endOf, lastChild, mended, NONE, replaced, rootOf, splice } from "./outline.ts";
import { type Edit, NO_SUCH_PATH, ROOT_REMOVED } from "./pointer.ts";
import { Problem } from "./problem.ts";
import { INDICATOR, outlineEntry, outlineYaml, type YamlFile, type YamlPart } from "./yaml-parse.ts";
import { expandAliases, locate, type Place, type YamlCursor } from "./yaml-tree.ts";
import { afterColon, afterDash, blockText, flowText, sizeInBlock } from "./yaml-write.ts";

const UNSUPPORTED = "the YAML is written in a form that cannot be edited there";

function lineStart(text: string, offset: number): number {
  return text.slice(0, offset).lastIndexOf("\n") + 1 || (text.startsWith("\ufeff") ? 1 : 0);
}

function lineEnd(text: string, offset: number): number {
  const end = text.indexOf("\n", offset);
  return end < 0 ? text.length : end > offset && text[end - 1] === "\r" ? end - 1 : end;
}

/** The line break that the text uses, and the indentation that lines up with an offset. Pays for a value's lines. */
function newlineAt(text: string, offset: number, value: unknown, budget: Budget): string {
  const column = offset - lineStart(text, offset);
  budget.spend("parsedChar", sizeInBlock(value, column));
  return (text.includes("\r\n") ? "\r\n" : "\n") + " ".repeat(column);
}

/** In flow style, where the comma after an entry is, if it has one. */
function commaAfter(text: string, entry: YamlCursor | undefined, budget: Budget): number | undefined {
  if (!entry) return undefined;
  const gap = /(?:\s|#[^\n]*)*/y;
  gap.lastIndex = endOf(entry);
  budget.spend("parsedChar", gap.exec(text)?.[0].length ?? 0);
  return text[gap.lastIndex] === "," ? gap.lastIndex : undefined;
}

function removeFromBlock(file: YamlFile, parent: YamlCursor, entry: YamlCursor): YamlFile {
  const { text } = file;
  const [start, end] = [lineStart(text, entry.start), endOf(entry)];
  const beginsLine = text.slice(start, entry.start).trim() === "";
  if (parent.part.children.length === 1) {
    const isMap = parent.part.type === "map";
    // A block list may be level with its key, but `[]` may not.
    const indent = !isMap && beginsLine && parent.parent?.part.type !== "document" ? "  " : "";
    const part: YamlPart = { ...parent.part, style: "flow", length: 2, children: NONE, offsets: NONE };
    const emptied = splice(text, entry.start, end, indent + (isMap ? "{}" : "[]"));
    return replaced(file, emptied, parent, { part, start: entry.start + indent.length });
  }
  const next = childAt(parent, entry.index + 1);
  const rest = beginsLine
    ? splice(text, start, text.indexOf("\n", end) + 1 || text.length)
    : splice(text, entry.start, next && text.slice(end, next.start).trim() === "" ? next.start : end);
  return mended(file, rest, { parent, index: entry.index, removed: 1 });
}

function removeFromFlow(file: YamlFile, parent: YamlCursor, entry: YamlCursor, budget: Budget): YamlFile {
  const { text } = file;
  const after = commaAfter(text, entry, budget);
  const before = after === undefined ? commaAfter(text, childAt(parent, entry.index - 1), budget) : undefined;
  let rest = splice(after === undefined ? text : splice(text, after, after + 1), entry.start, endOf(entry));
  if (before !== undefined) rest = splice(rest, before, before + 1);
  return mended(file, rest, { parent, index: entry.index, removed: 1 });
}

/** How a value is written in one map or list. */
interface Style {
  /** What comes between two entries. */
  readonly separator: string;
  /** What follows the `:` or `-` of the value's entry, or all of an item in flow style. */
  readonly written: string;
  /** The text of a whole entry with the value, and its outline. */
  readonly entry: (key: string | undefined) => [string, YamlPart];
}

function styleOf({ text }: YamlFile, parent: YamlCursor, value: unknown, budget: Budget): Style {
  const isMap = parent.part.type === "map";
  const isFlow = parent.part.style === "flow";
  const separator = isFlow ? ", " : newlineAt(text, (lastChild(parent) as YamlCursor).start, value, budget);
  const written = isFlow ? (isMap ? " " : "") + flowText(value) : (isMap ? afterColon : afterDash)(value, separator);
  const [before, after] = isFlow ? (isMap ? ["{", "}"] : ["[", "]"]) : [separator, ""];
  const entry = (key: string | undefined): [string, YamlPart] => {
    const whole = (isMap ? `${flowText(key)}:` : isFlow ? "" : "-") + written;
    return [whole, outlineEntry(before, whole, after, budget)];
  };
  return { separator, written, entry };
}

function insert(file: YamlFile, { parent, index }: Place, key: string | undefined, style: Style): YamlFile {
  const [whole, part] = style.entry(key);
  const [next, last] = [childAt(parent, index), lastChild(parent)];
  const end = last ? endOf(last) : parent.start + 1;
  const at = next?.start ?? (parent.part.style === "flow" ? end : lineEnd(file.text, end));
  const before = last && !next ? style.separator : "";
  const text = splice(file.text, at, at, before + whole + (next ? style.separator : ""));
  return mended(file, text, { parent, index, removed: 0, added: { part, start: at + before.length } });
}

function replace(file: YamlFile, parent: YamlCursor, entry: YamlCursor, { written, entry: write }: Style): YamlFile {
  const [whole, fresh] = write("key");
  const { start, part } = entry;
  const isFlow = parent.part.style === "flow";
  if (isFlow && parent.part.type === "list")
    return replaced(file, splice(file.text, start, endOf(entry), whole), entry, { part: fresh, start });

  const indicator = childAt(entry, part.children.indexOf(INDICATOR));
  if (!indicator && !isFlow) throw new Problem(UNSUPPORTED);
  // All before the indicator stays as it is written. In flow style, a key may have had no value and no colon.
  const at = indicator?.start ?? endOf(entry);
  const kept = indicator?.index ?? 1;
  const valueAt = at + 1 + (fresh.offsets.at(-1) as number) - (whole.length - written.length);
  const children = [...part.children.slice(0, kept), INDICATOR, fresh.children.at(-1) as YamlPart];
  const offsets = [...part.offsets.slice(0, kept), at - start, valueAt - start];
  const text = splice(file.text, at, endOf(entry), (indicator ? file.text[at] : ":") + written);
  return replaced(file, text, entry, { part: { ...part, children, offsets }, start });
}

function replaceRoot(file: YamlFile, { operator, value }: Edit, budget: Budget): YamlFile {
  if (operator === "remove") throw new Problem(ROOT_REMOVED);
  const { text } = file;
  const root = rootOf(file);
  const { start } = root.part.length === undefined ? (childAt(root, 0) as YamlCursor) : root;
  const beginsLine = start === lineStart(text, start);
  const written = beginsLine ? blockText(value, newlineAt(text, start, value, budget)) : flowText(value);
  return outlineYaml(splice(text, start, endOf(root), written), budget);
}

/**
 * Edits the first document of a YAML text as text, so that all else keeps its comments, spelling and layout. Aliases
 * that would carry the edit to another path are written out first.
 */
export function editYaml(original: YamlFile, edit: Edit, budget: Budget): YamlFile {
  const { operator, path, value } = edit;
  if (path.length === 0) return replaceRoot(original, edit, budget);
  for (let file = original, hasRemoved = false; ; budget.spend("char", file.text.length)) {
    const { parent, index, links } = locate(file, path, operator === "add", budget);
    const entry = childAt(parent, index);
    if (hasRemoved && !entry) return file;
    const expanded = expandAliases(file, links, budget);
    if (expanded !== file) {
      file = expanded;
      continue;
    }
    if (!entry && operator !== "add") throw new Problem(NO_SUCH_PATH);
    if (parent.part.style === "pair") throw new Problem(UNSUPPORTED);
    const isList = parent.part.type === "list";
    if (!entry || operator !== "remove") {
      const style = styleOf(file, parent, value, budget);
      const isNew = !entry || (isList && operator === "add");
      return isNew ? insert(file, { parent, index }, path.at(-1), style) : replace(file, parent, entry, style);
    }
    file = (parent.part.style === "flow" ? removeFromFlow : removeFromBlock)(file, parent, entry, budget);
    // In a map, the key may have hidden an earlier or a merged one.
    if (isList) return file;
    hasRemoved = true;
  }
}
