import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type ParsedNode,
  parseAllDocuments,
  visit,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";
import { listIndex, NO_SUCH_PATH } from "./pointer.ts";
import { Problem } from "./problem.ts";
import { splice } from "./splice.ts";
import { quote } from "./yaml-write.ts";

export type Collection = YAMLMap.Parsed | YAMLSeq.Parsed;

/** One document of a YAML text. Every scalar in it is a string, so nothing is interpreted. */
export interface Tree {
  readonly text: string;
  readonly document: Document.Parsed;
  readonly root: ParsedNode;
  readonly aliases: ReadonlyMap<Alias.Parsed, ParsedNode>;
}

/** Where a key is, or would go: `index` is past the last entry where it is absent. */
export interface Place {
  readonly parent: Collection;
  readonly index: number;
}

export const INVALID_YAML = "the field does not hold valid YAML";
const MAX_EXPANDED_CHARS = 1024 * 1024;

/** The first document that is not empty. */
export function parseTree(text: string): Tree {
  const documents = parseAllDocuments(text, { schema: "failsafe", keepSourceTokens: true, uniqueKeys: false });
  const document = documents.find(({ contents }) => contents && contents.range[0] < contents.range[1]);
  if (!document?.contents) throw new Problem("the field holds no YAML document");
  // The parser's own messages quote the text.
  if (document.errors.length > 0) throw new Problem(INVALID_YAML);
  const anchors = new Map<string, ParsedNode>();
  const aliases = new Map<Alias.Parsed, ParsedNode>();
  visit(document, {
    Node(_key, node) {
      if (isAlias(node)) {
        const target = anchors.get(node.source);
        if (!target) throw new Problem(INVALID_YAML);
        aliases.set(node as Alias.Parsed, target);
      } else if (node.anchor) anchors.set(node.anchor, node as ParsedNode);
    },
  });
  return { text, document, root: document.contents, aliases };
}

export function childAt({ parent, index }: Place): ParsedNode | null | undefined {
  return isMap(parent) ? parent.items[index]?.value : parent.items[index];
}

function resolve(tree: Tree, node: ParsedNode | null | undefined): ParsedNode | null | undefined {
  return isAlias(node) ? tree.aliases.get(node) : node;
}

function isMergeKey(key: ParsedNode): boolean {
  return isScalar(key) && key.type === "PLAIN" && key.source === "<<";
}

/** Finds a key among a map's own, or else in the maps that it merges. `passed` gains the nodes on the way there. */
function findKey(tree: Tree, parent: YAMLMap.Parsed, key: string, passed: ParsedNode[]): Place | undefined {
  const index = parent.items.findLastIndex((pair) => {
    const name = resolve(tree, pair.key);
    return isScalar(name) && name.source === key;
  });
  if (index >= 0) return { parent, index };
  for (const { value } of parent.items.filter((pair) => isMergeKey(pair.key))) {
    for (const source of isSeq(value) ? value.items : [value]) {
      const merged = resolve(tree, source);
      const place = isMap(merged) ? findKey(tree, merged, key, passed) : undefined;
      if (!place) continue;
      passed.push(source as ParsedNode);
      return place;
    }
  }
  return undefined;
}

/** The place of a path's last key, and the aliases through which an edit there would reach another path too. */
export function locate(tree: Tree, path: readonly string[], inserting: boolean): Place & { shared: Alias.Parsed[] } {
  const passed: ParsedNode[] = [];
  let place: Place | undefined;
  for (const [depth, key] of path.entries()) {
    const node: ParsedNode | null | undefined = place ? childAt(place) : tree.root;
    const parent = resolve(tree, node);
    if (!node || !(isMap(parent) || isSeq(parent))) throw new Problem(NO_SUCH_PATH);
    passed.push(node);
    place = isSeq(parent)
      ? { parent, index: listIndex(key, parent.items.length, inserting && depth === path.length - 1) }
      : (findKey(tree, parent, key, passed) ?? { parent, index: parent.items.length });
  }
  if (!place) throw new Problem(NO_SUCH_PATH);
  const target = inserting && isSeq(place.parent) ? undefined : childAt(place);
  if (target) visit(target, { Value: (_key, node) => void passed.push(node as ParsedNode) });
  const touched = new Set(passed);
  const shared = [...tree.aliases].filter(([alias, anchored]) => touched.has(alias) || touched.has(anchored));
  return { ...place, shared: shared.map(([alias]) => alias) };
}

/** The text with these aliases, which must be in its order, written out in flow style. Scalars keep their spelling. */
export function expandAliases(tree: Tree, aliases: readonly Alias.Parsed[]): string {
  let budget = MAX_EXPANDED_CHARS;
  function bare(node: ParsedNode): string {
    if (isSeq(node)) return `[${node.items.map(write).join(", ")}]`;
    if (isMap(node)) return `{${node.items.map(({ key, value }) => `${write(key)}: ${write(value)}`).join(", ")}}`;
    if (!isScalar(node)) return write(node);
    budget -= node.source.length;
    if (node.type === "PLAIN" && !/[\n,[\]{}]/.test(node.source)) return node.source || (node.tag ? '""' : "null");
    return quote(node.source);
  }
  function write(written: ParsedNode | null): string {
    const node = resolve(tree, written);
    budget -= 4;
    if (budget < 0) throw new Problem("its aliases are too large to write out");
    if (!node) return "null";
    return node.tag ? `${tree.document.directives.tagString(node.tag)} ${bare(node)}` : bare(node);
  }
  return aliases.reduceRight((text, alias) => splice(text, alias.range[0], alias.range[1], write(alias)), tree.text);
}
