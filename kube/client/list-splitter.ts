const [QUOTE, BACKSLASH] = [0x22, 0x5c];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
/** Inside the list's own braces, and the brackets of its items. */
const AMONG_ITEMS = 2;

/**
 * Cuts the JSON of a Kubernetes list into its items as it arrives, so that it is never held whole. It only finds where
 * they begin and end; streaming parsers build the values too, at many times the cost of `JSON.parse`.
 */
export class ListSplitter {
  readonly #envelope: Buffer[] = [];
  #item: Buffer[] = [];
  #depth = 0;
  #isAmongItems = false;
  #isInText = false;
  #isEscaped = false;

  /** The list without its items. It is whole JSON only if the list was. */
  get envelope(): string {
    return Buffer.concat(this.#envelope).toString();
  }

  /** The items that end in this chunk. */
  push(chunk: Buffer): string[] {
    const items: string[] = [];
    let from = 0;
    for (let at = this.#nextBracket(chunk, 0); at < chunk.length; at = this.#nextBracket(chunk, at + 1)) {
      const opens = chunk[at] === OPEN_OBJECT || chunk[at] === OPEN_LIST;
      const outside = opens ? this.#depth++ : --this.#depth;
      if (outside === AMONG_ITEMS - 1 && (chunk[at] === OPEN_LIST || chunk[at] === CLOSE_LIST)) {
        this.#isAmongItems = opens;
        if (opens) this.#envelope.push(Buffer.from(chunk.subarray(from, at + 1)));
        from = at;
      } else if (outside === AMONG_ITEMS && this.#isAmongItems) {
        if (opens) from = at;
        else items.push(this.#finish(chunk.subarray(from, at + 1)));
      }
    }
    if (!this.#isAmongItems) this.#envelope.push(Buffer.from(chunk.subarray(from)));
    else if (this.#depth > AMONG_ITEMS) this.#item.push(chunk.subarray(from));
    return items;
  }

  #finish(end: Buffer): string {
    return (this.#item.length === 0 ? end : Buffer.concat([...this.#item.splice(0), end])).toString();
  }

  /** Where the next bracket or brace outside a string is, or else the chunk's length. */
  #nextBracket(chunk: Buffer, from: number): number {
    let [at, isInText] = [from, this.#isInText];
    if (this.#isEscaped) at++;
    for (; at < chunk.length; at++) {
      const byte = chunk[at];
      if (byte === QUOTE) isInText = !isInText;
      else if (byte === BACKSLASH) at++;
      else if (isInText) continue;
      else if (byte === OPEN_OBJECT || byte === CLOSE_OBJECT || byte === OPEN_LIST || byte === CLOSE_LIST) break;
    }
    this.#isInText = isInText;
    this.#isEscaped = at > chunk.length;
    return at;
  }
}
