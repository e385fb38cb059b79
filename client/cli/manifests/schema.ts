// kubectl's scalar schema, which is neither YAML 1.1's nor YAML 1.2's.

import type { ScalarTag } from "yaml";
import { parseJson } from "../../../kube/meta/json.ts";

/** An integer is a bigint and a float a number, since they make different keys. */
export type Scalar = string | boolean | bigint | number | null;

const WORDS = new Map<string, Scalar>(
  (
    [
      ["y Y yes Yes YES true True TRUE on On ON", true],
      ["n N no No NO false False FALSE off Off OFF", false],
      [" ~ null Null NULL", null],
      [".nan .NaN .NAN", Number.NaN],
      [".inf .Inf .INF +.inf +.Inf +.INF", Infinity],
      ["-.inf -.Inf -.INF", -Infinity],
    ] as const
  ).flatMap(([words, value]) => words.split(" ").map((word) => [word, value] as const)),
);

const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const INT64_END = 2n ** 63n;

function integerOf(text: string): bigint | number | undefined {
  const [, sign, digits] = INTEGER.exec(text) ?? [];
  if (!digits) return undefined;
  const value = BigInt(digits.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
  if (value >= -INT64_END && value < INT64_END) return value;
  return !sign && value < 2n * INT64_END ? Number(value) : undefined;
}

/** What kubectl makes of an unquoted scalar: YAML 1.1, without its dates and its base 60. */
export function resolvePlain(text: string): Scalar {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^([-+\d]|\.\d)/.test(text)) return text;
  // Where a number starts with its point, an underscore counts only between digits.
  const bare = text.replace(text.startsWith(".") ? /(?<=\d)_(?=\d)/g : /_/g, "");
  return integerOf(bare) ?? (FLOAT.test(bare) && Number.isFinite(Number(bare)) ? Number(bare) : text);
}

function explicitTag(name: string, fits: (value: Scalar) => boolean, convert = (value: Scalar) => value): ScalarTag {
  return {
    tag: `tag:yaml.org,2002:${name}`,
    resolve(text, onError) {
      const value = resolvePlain(text);
      return fits(value) ? convert(value) : onError(`not ${name}`);
    },
  };
}

/** To be added to the failsafe schema. A scalar with any other tag is text. */
export const KUBECTL_TAGS: ScalarTag[] = [
  { tag: "?", default: true, test: /^/, resolve: resolvePlain },
  explicitTag("null", (value) => value === null),
  explicitTag("bool", (value) => typeof value === "boolean"),
  explicitTag("int", (value) => typeof value === "bigint"),
  explicitTag("float", (value) => typeof value === "bigint" || typeof value === "number", Number),
  {
    tag: "tag:yaml.org,2002:binary",
    resolve: (text, onError) =>
      /^[A-Za-z\d+/\n]*[=\n]*$/.test(text) ? Buffer.from(text, "base64").toString() : onError("not base64"),
  },
];

/** The scalar as `parseJson` would give it, with every digit. Undefined for an infinity or NaN. */
export function asJson(value: Scalar): unknown {
  if (typeof value === "bigint") return parseJson(String(value));
  if (typeof value !== "number") return value;
  // Adding zero turns -0 into 0.
  return Number.isFinite(value) ? value + 0 : undefined;
}

/** kubectl writes a float key as Go's `%g` writes a 32-bit float. */
function floatKey(value: number): string {
  const single = Math.fround(value);
  if (!Number.isFinite(single)) return String(single).replace("Infinity", ".inf").replace("NaN", ".nan");
  let digits = 1;
  while (Math.fround(Number(single.toPrecision(digits))) !== single) digits++;
  const shortest = Number(single.toPrecision(digits));
  const size = Math.abs(shortest);
  return size === 0 || (size >= 1e-4 && size < 1e6)
    ? String(shortest)
    : shortest.toExponential().replace(/(?<=e[-+])\d$/, "0$&");
}

export function asKey(value: NonNullable<Scalar>): string {
  return typeof value === "number" ? floatKey(value) : String(value);
}
