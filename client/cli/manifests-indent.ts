import { CST, Lexer } from "yaml";

interface Token {
  readonly type: CST.TokenType | null;
  readonly start: number;
  readonly end: number;
  /** How many brackets are open after it. */
  readonly depth: number;
}

function* tokensOf(text: string): Generator<Token> {
  let start = 0;
  let depth = 0;
  let isScalar = false;
  for (const source of new Lexer().lex(text)) {
    // The lexer announces a plain or block scalar, whose text could pass for any other token.
    const type: Token["type"] = isScalar ? null : CST.tokenType(source);
    isScalar = type === "scalar";
    if (isScalar || type === "doc-mode") continue;
    if (type === "flow-map-start" || type === "flow-seq-start") depth++;
    else if (type === "flow-map-end" || type === "flow-seq-end") depth = Math.max(0, depth - 1);
    const end = type === "flow-error-end" ? start : start + source.length;
    yield { type, start, end, depth };
    start = end;
  }
}

function isCutShort(text: string, { type, start, end }: Token): boolean {
  if (type !== "single-quoted-scalar" && type !== "double-quoted-scalar") return type === "flow-error-end";
  const unescaped = text.slice(start + 1, end).replace(type === "single-quoted-scalar" ? /''/g : /\\./gs, "");
  return !unescaped.endsWith(text.charAt(start));
}

/** Where the first bracket or quote opens that the lexer gives up on. */
function firstCutShort(text: string): number | undefined {
  let outermost = 0;
  let depth = 0;
  for (const token of tokensOf(text)) {
    if (depth === 0) outermost = token.start;
    if (isCutShort(text, token)) return outermost;
    depth = token.depth;
  }
  return undefined;
}

/** The bracketed or quoted value that opens the text, if it closes at the end of a line. */
function leadingValue(text: string): string | undefined {
  for (const token of tokensOf(text)) {
    if (isCutShort(text, token)) break;
    if (token.depth === 0) return /^[ \t]*[#\n]/.test(text.slice(token.end)) ? text.slice(0, token.end) : undefined;
  }
  return undefined;
}

/**
 * kubectl lets the later lines of a bracketed or quoted value start in any column, and the YAML standard does not.
 * This indents such lines, which changes neither a value nor a line number.
 */
export function indentContinuations(original: string): string {
  let text = original;
  for (let done = -1; ; ) {
    const start = firstCutShort(text) ?? -1;
    const value = start > done ? leadingValue(text.slice(start)) : undefined;
    if (value === undefined) return text;
    const newLine = `\n${" ".repeat(start - text.lastIndexOf("\n", start))}`;
    text = text.slice(0, start) + value.replaceAll("\n", newLine) + text.slice(start + value.length);
    done = start;
  }
}
