import { type Edit, listIndex, NO_SUCH_PATH, ROOT_REMOVED } from "./pointer.ts";
import { Problem } from "./problem.ts";
import { type Span, splice } from "./splice.ts";

/** A member of an object, from its key on, or an item of a list. */
interface Entry extends Span {
  readonly key: string | undefined;
  readonly value: Span;
}

/** The entries of the object or list at a span of valid JSON. */
function entriesOf(text: string, { start, end }: Span): Entry[] {
  if (text[start] !== "{" && text[start] !== "[") throw new Problem(NO_SUCH_PATH);
  const entries: Entry[] = [];
  let key: Span | undefined;
  let value: Span | undefined;
  let depth = 0;
  for (const { 0: token, index } of text.slice(start, end).matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+|\S/gs)) {
    if (token === "}" || token === "]") depth--;
    if (depth === 1 && token === ":") {
      [key, value] = [value, undefined];
    } else if (depth === 0 || (depth === 1 && token === ",")) {
      const name = key && JSON.parse(text.slice(key.start, key.end));
      if (value) entries.push({ start: (key ?? value).start, end: value.end, key: name, value });
      [key, value] = [undefined, undefined];
    } else {
      value = { start: value?.start ?? start + index, end: start + index + token.length };
    }
    if (token === "{" || token === "[") depth++;
  }
  return entries;
}

/** Of equal keys the last counts, as it does for most readers. */
function indexOf(entries: readonly Entry[], key: string, isList: boolean, inserting = false): number {
  return isList ? listIndex(key, entries.length, inserting) : entries.findLastIndex((entry) => entry.key === key);
}

function spanAt(text: string, path: readonly string[]): Span {
  const whole = { start: text.search(/\S/), end: text.trimEnd().length };
  return path.reduce((parent: Span, key) => {
    const entries = entriesOf(text, parent);
    const entry = entries[indexOf(entries, key, text[parent.start] === "[")];
    if (!entry) throw new Problem(NO_SUCH_PATH);
    return entry.value;
  }, whole);
}

/** Edits JSON as text, so that all else keeps its digits, escapes, order and layout. */
export function editJson(text: string, edit: Edit): string {
  try {
    JSON.parse(text);
  } catch {
    // The parser's own message quotes the text.
    throw new Problem("the field does not hold valid JSON");
  }
  const { operator, path } = edit;
  const written = JSON.stringify(edit.value);
  const parent = spanAt(text, path.slice(0, -1));
  const key = path.at(-1);
  if (key === undefined) {
    if (operator === "remove") throw new Problem(ROOT_REMOVED);
    return splice(text, parent.start, parent.end, written);
  }

  const isList = text[parent.start] === "[";
  const entries = entriesOf(text, parent);
  const index = indexOf(entries, key, isList, operator === "add");
  const [first, entry, last] = [entries[0], entries[index], entries.at(-1)];
  if (operator === "add" && (isList || !entry)) {
    const comma = `,${first ? text.slice(parent.start + 1, first.start) : ""}`;
    if (entry) return splice(text, entry.start, entry.start, written + comma);
    const added = isList ? written : `${JSON.stringify(key)}:${comma === "," ? "" : " "}${written}`;
    return last
      ? splice(text, last.end, last.end, comma + added)
      : splice(text, parent.start + 1, parent.end - 1, added);
  }
  if (!entry) throw new Problem(NO_SUCH_PATH);
  if (operator !== "remove") return splice(text, entry.value.start, entry.end, written);

  const next = entries[index + 1];
  const rest = next
    ? splice(text, entry.start, next.start)
    : splice(text, entries[index - 1]?.end ?? parent.start + 1, entry.end);
  const repeated = entries.some((other) => other !== entry && other.key === key);
  return repeated ? editJson(rest, edit) : rest;
}
