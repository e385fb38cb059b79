/**
 * Where the values of a JSON or YAML text lie. A text is parsed once, and each edit then mends its outline. Outlines
 * never change: an edit copies the parts above it, so the clusters that edit one file in different ways share one parse.
 */

/** Deeper than any file that people write, and far from the end of the stack. */
export const MAX_DEPTH = 200;
export const TOO_DEEP = `it is nested deeper than ${MAX_DEPTH} levels`;

/** A stretch of text. It does not know where it lies, so an edit before it leaves it as it is. */
export interface Part {
  /** A map or list holds entries. The last child of an entry, or of the document, is its value. */
  readonly type: "document" | "map" | "list" | "entry" | "indicator" | "scalar" | "alias";
  /** Absent where the part ends with its last child. */
  readonly length?: number | undefined;
  readonly children: readonly Part[];
  /** Where each child starts, from the start of this part. */
  readonly offsets: readonly number[];
  /** The key of an entry, or the content of a YAML scalar. */
  readonly name?: string | undefined;
}

export interface Outlined<P extends Part = Part> {
  readonly text: string;
  readonly document: P;
}

/** A part, and where it starts in the text. */
export interface Placed<P extends Part = Part> {
  readonly part: P;
  readonly start: number;
}

/** A placed part with the way to it from the document. */
export interface Cursor<P extends Part = Part> extends Placed<P> {
  readonly parent?: Cursor<P>;
  readonly index: number;
}

export const NONE: readonly never[] = [];

export function childAt<P extends Part>(parent: Cursor<P>, index: number): Cursor<P> | undefined {
  const part = parent.part.children[index] as P | undefined;
  return part && { part, start: parent.start + (parent.part.offsets[index] as number), parent, index };
}

export function lastChild<P extends Part>(parent: Cursor<P>): Cursor<P> | undefined {
  return childAt(parent, parent.part.children.length - 1);
}

export function valueIn<P extends Part>(entry: Cursor<P>): Cursor<P> {
  return lastChild(entry) as Cursor<P>;
}

export function rootOf<P extends Part>({ document }: Outlined<P>): Cursor<P> {
  return valueIn({ part: document, start: 0, index: 0 });
}

export function endOf({ part, start }: Placed): number {
  if (part.length !== undefined) return start + part.length;
  return endOf({ part: part.children.at(-1) as Part, start: start + (part.offsets.at(-1) as number) });
}

export function splice(text: string, start: number, end: number, insert = ""): string {
  return text.slice(0, start) + insert + text.slice(end);
}

/** Which children of a part an edit took out, and what it put in their place. */
export interface Change<P extends Part> {
  readonly parent: Cursor<P>;
  readonly index: number;
  readonly removed: 0 | 1;
  readonly added?: Placed<P>;
}

/** The outline of `text`, which differs from the old text only between the neighbours of the changed child. */
export function mended<P extends Part>(old: Outlined<P>, text: string, change: Change<P>): Outlined<P> {
  const { parent, index, removed, added } = change;
  const grown = text.length - old.text.length;
  const { length, children, offsets } = parent.part;
  const moved = offsets.toSpliced(index, removed, ...(added ? [added.start - parent.start] : []));
  for (let later = added ? index + 1 : index; later < moved.length; later++) (moved[later] as number) += grown;
  const part = {
    ...parent.part,
    length: length === undefined ? undefined : length + grown,
    children: children.toSpliced(index, removed, ...(added ? [added.part] : [])),
    offsets: moved,
  };
  return parent.parent ? replaced(old, text, parent, { part, start: parent.start }) : { text, document: part };
}

export function replaced<P extends Part>(old: Outlined<P>, text: string, at: Cursor<P>, added: Placed<P>): Outlined<P> {
  return mended(old, text, { parent: at.parent as Cursor<P>, index: at.index, removed: 1, added });
}
