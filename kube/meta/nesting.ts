/** Depth of JSON text, measured without recursion. */

/** An API server stores 10,000 levels, and V8's own recursive functions overflow the stack from about 2,000. */
export const MAX_NESTING = 1_000;
/** Stands where a value lay too deep to be read. */
export const CUT_MARK = `towline: cut off, nested deeper than ${MAX_NESTING} levels`;

const [QUOTE, BACKSLASH] = [0x22, 0x5c];

/** A quick test that nearly all text passes. */
function hasFewBrackets(text: string, most: number): boolean {
  let count = 0;
  for (const bracket of "{[") {
    for (let at = text.indexOf(bracket); at >= 0; at = text.indexOf(bracket, at + 1)) if (++count > most) return false;
  }
  return true;
}

/** Where each object or list lies that has `levels` others round it. One that is never closed runs to the end. */
function* tooDeep(text: string, levels: number): Generator<[start: number, end: number]> {
  if (hasFewBrackets(text, levels)) return;
  let [depth, start] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      for (at++; at < text.length && text.charCodeAt(at) !== QUOTE; at++) if (text.charCodeAt(at) === BACKSLASH) at++;
    } else if (code === 0x7b || code === 0x5b) {
      if (depth++ === levels) start = at;
    } else if ((code === 0x7d || code === 0x5d) && --depth === levels) yield [start, at + 1];
  }
  if (depth > levels) yield [start, text.length];
}

export function nestsDeeper(text: string, levels: number): boolean {
  return !tooDeep(text, levels).next().done;
}

/** The same text, with CUT_MARK for whatever lies below MAX_NESTING. */
export function cutNesting(text: string): string {
  let [kept, from] = ["", 0];
  for (const [start, end] of tooDeep(text, MAX_NESTING)) {
    kept += `${text.slice(from, start)}"${CUT_MARK}"`;
    from = end;
  }
  return from === 0 ? text : kept + text.slice(from);
}

export function isCut(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(isCut) : value === CUT_MARK;
}
