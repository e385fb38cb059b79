// Where the syntax of kubectl's YAML parser departs from the standard, which ours follows.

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
function indentContinuations(original: string): string {
  let text = original;
  let done = "";
  for (let last = -1; ; ) {
    const start = firstCutShort(text) ?? -1;
    const value = start > last ? leadingValue(text.slice(start)) : undefined;
    if (value === undefined) return done + text;
    // The search goes on from the value's own line, so that the text before it is read only once.
    const line = text.lastIndexOf("\n", start) + 1;
    last = start - line;
    done += text.slice(0, line);
    text =
      text.slice(line, start) + value.replaceAll("\n", `\n${" ".repeat(last + 1)}`) + text.slice(start + value.length);
  }
}

/** Rewrites what only kubectl reads. Values and line numbers stay the same. */
export function toStandard(original: string): string {
  const text = original
    .split(/^(?=---)/m)
    .map(indentContinuations)
    .join("");
  return Array.from(tokensOf(text), ({ type, start, end }) => {
    const source = text.slice(start, end);
    // kubectl needs no space before a comment, reads `[cat, -]`, and lets a single quote be escaped.
    if (type === "comment" && /\S/.test(text.charAt(start - 1))) return ` ${source}`;
    if (type === "seq-item-ind" && /[,\]}]/.test(text.charAt(end))) return '"-"';
    return type === "double-quoted-scalar" ? source.replace(/\\(')|(\\.)/gs, "$1$2") : source;
  }).join("");
}

/** Each pattern finds a suspect, which counts if `within` accepts the token that it lies in. */
const REFUSED: readonly { pattern: RegExp; within?: (token: Token) => boolean; cause: string }[] = [
  { pattern: /[^\P{Cc}\t\n]/gu, cause: "it holds a control character; is the file UTF-8, or UTF-16 with a BOM?" },
  { pattern: /^---(?![^\S\n]*(#|$))/gm, cause: 'only a comment may follow "---"' },
  { pattern: /^%(YAML|TAG) /gm, cause: "kubectl takes no YAML directive" },
  {
    pattern: /\t(?<=^\t|^ *-\t)/gm,
    within: ({ type, depth }) => type === "space" && depth === 0,
    cause: "YAML is indented with spaces, not tabs",
  },
  {
    pattern: /(?<!\\)(\\\\)*\\(\/|u[dD][89a-fA-F])/g,
    within: ({ type }) => type === "double-quoted-scalar",
    cause: "kubectl takes this escape only in a JSON file",
  },
  {
    pattern: /\?|:(?<=[,[]\s*:)/g,
    within: ({ type, depth }) => type === null && depth > 0,
    cause: 'in brackets, a value that holds "?" or starts with ":" needs quotes',
  },
];

/** Finds what the standard allows and kubectl refuses. */
export function firstRefusal(text: string): { offset: number; cause: string } | undefined {
  for (const { pattern, within, cause } of REFUSED) {
    const suspects = Array.from(text.matchAll(pattern), ({ index }) => index).reverse();
    if (!within && suspects.length > 0) return { offset: text.search(pattern), cause };
    for (const token of tokensOf(text)) {
      if (suspects.length === 0) break;
      while ((suspects.at(-1) ?? Infinity) < token.end) {
        const offset = suspects.pop() ?? 0;
        if (within?.(token)) return { offset, cause };
      }
    }
  }
  return undefined;
}
