import type { Budget } from "../budget.ts";
import {
  type Cursor,
  childAt,
  endOf,
  lastChild,
  MAX_DEPTH,
  mended,
  NONE,
  type Outlined,
  type Part,
  type Placed,
  replaced,
  rootOf,
  splice,
  TOO_DEEP,
  valueIn,
} from "./outline.ts";
import { type Edit, listIndex, NO_SUCH_PATH, ROOT_REMOVED } from "./pointer.ts";
import { Problem } from "./problem.ts";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+|[^\s,:]/gs;

function entryOf(start: number, name: string | undefined, value: Placed): Placed {
  return { start, part: { type: "entry", name, children: [value.part], offsets: [value.start - start] } };
}

/** Outlines valid JSON that is to lie at `base`. */
function scan(text: string, base: number, budget: Budget): Placed {
  const tokens = text.matchAll(TOKEN);
  function next(): RegExpExecArray {
    budget.spend("jsonToken");
    return tokens.next().value as RegExpExecArray;
  }
  function value({ 0: opener, index }: RegExpExecArray, depth: number): Placed {
    const start = base + index;
    if (opener !== "{" && opener !== "[")
      return { start, part: { type: "scalar", length: opener.length, children: NONE, offsets: NONE } };
    if (depth >= MAX_DEPTH) throw new Problem(TOO_DEEP);
    const children: Part[] = [];
    const offsets: number[] = [];
    let token = next();
    for (; token[0] !== "}" && token[0] !== "]"; token = next()) {
      const name = opener === "{" ? JSON.parse(token[0]) : undefined;
      children.push(entryOf(base + token.index, name, value(opener === "{" ? next() : token, depth + 1)).part);
      offsets.push(token.index - index);
    }
    const length = token.index + 1 - index;
    return { start, part: { type: opener === "{" ? "map" : "list", length, children, offsets } };
  }
  budget.spend("parsedChar", text.length);
  return value(next(), 0);
}

export function outlineJson(text: string, budget: Budget): Outlined {
  budget.spend("parsedChar", text.length);
  try {
    JSON.parse(text);
  } catch {
    // The parser's own message quotes the text.
    throw new Problem("the field does not hold valid JSON");
  }
  const { part, start } = scan(text, 0, budget);
  return { text, document: { type: "document", children: [part], offsets: [start] } };
}

/** Of equal keys the last counts, as it does for most readers. */
function indexOf({ part: { type, children } }: Cursor, key: string, inserting: boolean, budget: Budget): number {
  if (type === "scalar") throw new Problem(NO_SUCH_PATH);
  budget.spend("item", children.length);
  if (type === "list") return listIndex(key, children.length, inserting);
  return children.findLastIndex(({ name }) => name === key);
}

function add(file: Outlined, parent: Cursor, index: number, { path, value }: Edit, budget: Budget): Outlined {
  const [first, next, last] = [childAt(parent, 0), childAt(parent, index), lastChild(parent)];
  const comma = `,${first ? file.text.slice(parent.start + 1, first.start) : ""}`;
  const name = parent.part.type === "map" ? path.at(-1) : undefined;
  const head = name === undefined ? "" : `${JSON.stringify(name)}:${comma === "," ? "" : " "}`;
  const written = JSON.stringify(value);
  const [start, end, before, after] = next
    ? [next.start, next.start, "", comma]
    : last
      ? [endOf(last), endOf(last), comma, ""]
      : [parent.start + 1, endOf(parent) - 1, "", ""];
  const added = entryOf(start + before.length, name, scan(written, start + before.length + head.length, budget));
  const text = splice(file.text, start, end, before + head + written + after);
  return mended(file, text, { parent, index: next ? index : parent.part.children.length, removed: 0, added });
}

function remove(file: Outlined, parent: Cursor, entry: Cursor): Outlined {
  const { index } = entry;
  const [previous, next] = [childAt(parent, index - 1), childAt(parent, index + 1)];
  const text = next
    ? splice(file.text, entry.start, next.start)
    : splice(file.text, previous ? endOf(previous) : parent.start + 1, endOf(entry));
  return mended(file, text, { parent, index, removed: 1 });
}

function parentOf(file: Outlined, path: readonly string[], budget: Budget): Cursor {
  return path.slice(0, -1).reduce((parent, key) => {
    const entry = childAt(parent, indexOf(parent, key, false, budget));
    if (!entry) throw new Problem(NO_SUCH_PATH);
    return valueIn(entry);
  }, rootOf(file));
}

/** Edits JSON as text, so that all else keeps its digits, escapes, order and layout. */
export function editJson(original: Outlined, edit: Edit, budget: Budget): Outlined {
  const { operator, path, value } = edit;
  const replace = (old: Cursor): Outlined => {
    const written = JSON.stringify(value);
    const text = splice(original.text, old.start, endOf(old), written);
    return replaced(original, text, old, scan(written, old.start, budget));
  };
  const key = path.at(-1);
  if (key === undefined) {
    if (operator === "remove") throw new Problem(ROOT_REMOVED);
    return replace(rootOf(original));
  }

  let parent = parentOf(original, path, budget);
  const isList = parent.part.type === "list";
  const index = indexOf(parent, key, operator === "add", budget);
  let entry = childAt(parent, index);
  if (operator === "add" && (isList || !entry)) return add(original, parent, index, edit, budget);
  if (!entry) throw new Problem(NO_SUCH_PATH);
  if (operator !== "remove") return replace(valueIn(entry));

  let file = original;
  // The key may have hidden an earlier one.
  while (entry) {
    if (file !== original) budget.spend("char", file.text.length);
    file = remove(file, parent, entry);
    parent = parentOf(file, path, budget);
    entry = isList ? undefined : childAt(parent, indexOf(parent, key, false, budget));
  }
  return file;
}
