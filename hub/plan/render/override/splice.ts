/** A stretch of text, by offsets. The end is exclusive. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export function splice(text: string, start: number, end: number, insert = ""): string {
  return text.slice(0, start) + insert + text.slice(end);
}
