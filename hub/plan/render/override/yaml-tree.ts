import type { Budget } from "../budget.ts";
import { type Cursor, childAt, type Placed, rootOf, valueIn } from "./outline.ts";
import { listIndex, NO_SUCH_PATH } from "./pointer.ts";
import { Problem } from "./problem.ts";
import { outlineEntry, resolve, type YamlFile, type YamlPart } from "./yaml-parse.ts";
import { quote } from "./yaml-write.ts";

export type YamlCursor = Cursor<YamlPart>;

/** Where a key is, or would go: `index` is past the last entry where it is absent. */
export interface Place {
  readonly parent: YamlCursor;
  readonly index: number;
}

/** The aliases on the way to a place, and the anchors on the way to it or inside it. */
type Links = Set<YamlPart | symbol>;

/** Past an alias, a cursor no longer says where its part lies. Such aliases are written out before the edit. */
function follow(cursor: YamlCursor): YamlCursor {
  return cursor.part.target ? { ...cursor, part: cursor.part.target } : cursor;
}

function pass(links: Links, { part }: YamlCursor): void {
  if (part.target) links.add(part);
  if (part.anchor) links.add(part.anchor);
}

function addAnchors(links: Links, part: YamlPart, budget: Budget): void {
  if (!part.linked) return;
  budget.spend("item", part.children.length);
  if (part.anchor) links.add(part.anchor);
  for (const child of part.children) addAnchors(links, child, budget);
}

/** Finds a key among a map's own, or else in the maps that it merges. Each map is searched once. */
function findKey(map: YamlCursor, key: string, links: Links, budget: Budget): Place | undefined {
  const searched = new Set<YamlPart>();
  function search(parent: YamlCursor): Place | undefined {
    const { type, children } = parent.part;
    budget.spend("value");
    if (type !== "map" || searched.has(parent.part)) return undefined;
    searched.add(parent.part);
    budget.spend("item", children.length);
    const index = children.findLastIndex(({ name }) => name === key);
    if (index >= 0) return { parent, index };
    for (let at = 0; at < children.length; at++) {
      if (children[at]?.name !== "<<" || children[at]?.children[0]?.style !== "plain") continue;
      const value = valueIn(childAt(parent, at) as YamlCursor);
      const isList = value.part.type === "list";
      for (let item = 0; item < (isList ? value.part.children.length : 1); item++) {
        const source = isList ? valueIn(childAt(value, item) as YamlCursor) : value;
        const place = search(follow(source));
        if (!place) continue;
        pass(links, value);
        pass(links, source);
        return place;
      }
    }
    return undefined;
  }
  return search(map);
}

/** The place of a path's last key, and the links through which an edit there would reach another path too. */
export function locate(
  file: YamlFile,
  path: readonly string[],
  inserting: boolean,
  budget: Budget,
): Place & { links: Links } {
  const links: Links = new Set();
  let place: Place | undefined;
  for (const [depth, key] of path.entries()) {
    const entry = place && childAt(place.parent, place.index);
    if (place && !entry) throw new Problem(NO_SUCH_PATH);
    const node = entry ? valueIn(entry) : rootOf(file);
    const parent = follow(node);
    const { type, children } = parent.part;
    if (type === "scalar") throw new Problem(NO_SUCH_PATH);
    pass(links, node);
    // The edit will copy each list of children on its way.
    if (type === "list") budget.spend("item", children.length);
    place =
      type === "list"
        ? { parent, index: listIndex(key, children.length, inserting && depth === path.length - 1) }
        : (findKey(parent, key, links, budget) ?? { parent, index: children.length });
  }
  if (!place) throw new Problem(NO_SUCH_PATH);
  const entry = inserting && place.parent.part.type === "list" ? undefined : place.parent.part.children[place.index];
  if (entry) addAnchors(links, entry, budget);
  return { ...place, links };
}

/** A value in flow style, without anchors or aliases. Scalars keep their spelling. */
function writeOut(written: YamlPart, budget: Budget): string {
  const { type, children, name = "", style, tag } = resolve(written);
  budget.spend("value", 2);
  budget.spend("parsedChar", name.length + (tag?.length ?? 0));
  let text = "";
  for (const entry of children) {
    const key = type === "map" ? `${writeOut(entry.children[0] as YamlPart, budget)}: ` : "";
    text += `${text && ", "}${key}${writeOut(entry.children.at(-1) as YamlPart, budget)}`;
  }
  if (type !== "scalar") text = type === "map" ? `{${text}}` : `[${text}]`;
  else text = style === "plain" && !/[\n,[\]{}]/.test(name) ? name || (tag ? '""' : "null") : quote(name);
  return tag ? `${tag} ${text}` : text;
}

/** Writes out, in one pass, every alias that is among the links or refers to one. Returns the same file if none is. */
export function expandAliases(file: YamlFile, links: Links, budget: Budget): YamlFile {
  const expansions = new Map<YamlPart, Placed<YamlPart> & { text: string }>();
  /** Anchored parts in which an alias was written out. The aliases to them, which come later, must follow. */
  const renewed = new Map<symbol | undefined, YamlPart>();
  let [text, copiedTo] = ["", 0];
  const grown = (): number => text.length - copiedTo;

  function expansionOf(target: YamlPart): Placed<YamlPart> & { text: string } {
    const known = expansions.get(target);
    if (known) return known;
    const written = writeOut(target, budget);
    const entry = outlineEntry("[", written, " ]", budget);
    const expansion = { text: written, part: entry.children.at(-1) as YamlPart, start: entry.offsets.at(-1) as number };
    expansions.set(target, expansion);
    return expansion;
  }

  function rewrite(part: YamlPart, start: number): YamlPart {
    const grownBefore = grown();
    let changed: { children: YamlPart[]; offsets: number[] } | undefined;
    budget.spend("item", part.children.length);
    for (let index = 0; index < part.children.length; index++) {
      const old = part.children[index] as YamlPart;
      const childStart = start + (part.offsets[index] as number);
      let [child, shift] = [old, grown() - grownBefore];
      if (old.target && (links.has(old) || links.has(old.target.anchor as symbol))) {
        const expansion = expansionOf(old.target);
        budget.spend("value", 4);
        budget.spend("parsedChar", expansion.text.length);
        text += file.text.slice(copiedTo, childStart) + expansion.text;
        copiedTo = childStart + (old.length as number);
        [child, shift] = [expansion.part, shift + expansion.start];
      } else if (old.target) {
        if (renewed.has(old.target.anchor)) child = { ...old, target: renewed.get(old.target.anchor) };
      } else if (old.linked) child = rewrite(old, childStart);
      if (child !== old) changed ??= { children: [...part.children], offsets: [...part.offsets] };
      if (!changed) continue;
      changed.children[index] = child;
      changed.offsets[index] = childStart - start + shift;
    }
    if (!changed) return part;
    budget.spend("value", 2);
    const length = part.length === undefined ? undefined : part.length + grown() - grownBefore;
    const result = { ...part, ...changed, length };
    if (part.anchor) renewed.set(part.anchor, result);
    return result;
  }

  const document = links.size > 0 ? rewrite(file.document, 0) : file.document;
  return document === file.document ? file : { text: text + file.text.slice(copiedTo), document };
}
