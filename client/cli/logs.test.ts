import { expect, test } from "vitest";
import { formatLines } from "./logs.ts";
import { PLAIN } from "./text.ts";

test.each([
  ["plain\ttext", "plain\ttext"],
  ["", ""],
  ["from Windows\r", "from Windows"],
  ["\u001b[1;31mred\u001b[0m", "red"],
  ["\u001b]0;title\u0007\u001b[2J", "\uFFFD]0;title\uFFFD\uFFFD[2J"],
  ["one\r[west/db] two", "one\uFFFD[west/db] two"],
])("%j is safe to print", (line, expected) => {
  const response = { cluster: "east", pod: "web\n1", container: "web", lines: [Buffer.from(line)], error: "" };
  expect(formatLines(response, PLAIN)).toBe(`[east/web\uFFFD1] ${expected}\n`);
});
