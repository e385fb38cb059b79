import { dig, isObject } from "../../meta/json.ts";
import type { FieldPath } from "../rules.ts";

/** The paths of a KindRule: the part of kubectl's JSONPath that needs no search and no expression. */

type Step =
  | { readonly take: "key"; readonly key: string }
  | { readonly take: "all" }
  | { readonly take: "where"; readonly key: string; readonly equals: string };

export type Path = readonly Step[];

export interface Match {
  readonly value: unknown;
  /** The keys and indexes that lead to it. */
  readonly at: FieldPath;
}

const KEY = String.raw`\.(?<key>[\w-]+)|\[(?<quote>['"])(?<quoted>.+?)\k<quote>\]`;
const ALL = String.raw`(?<all>\.\*|\[\*\])`;
const WHERE = String.raw`\[\?\(@\.(?<field>[\w-]+) *== *(?<mark>['"])(?<equals>.*?)\k<mark>\)\]`;
const STEP = new RegExp(`^(?:${KEY}|${ALL}|${WHERE})`);

/** Throws an Error that says where the text stops being a path. */
export function parsePath(text: string): Path {
  const steps: Step[] = [];
  let rest = text;
  do {
    const found = STEP.exec(rest);
    if (!found?.groups) {
      throw new Error(`expected .name, ['name'], [*] or [?(@.field=="text")] at ${JSON.stringify(rest)}`);
    }
    const { key, quoted, all, field, equals = "" } = found.groups;
    if ((key ?? quoted) === "__proto__") throw new Error("__proto__ is not a field");
    if (all) steps.push({ take: "all" });
    else if (field) steps.push({ take: "where", key: field, equals });
    else steps.push({ take: "key", key: key ?? quoted ?? "" });
    rest = rest.slice(found[0].length);
  } while (rest !== "");
  return steps;
}

/** Parses a path that must lead to one field. */
export function parseFieldPath(text: string): FieldPath {
  return parsePath(text).map((step) => {
    if (step.take !== "key") throw new Error("this path must lead to one field, so it takes no * and no filter");
    return step.key;
  });
}

function keysOf(value: unknown, step: Step): string[] {
  if (step.take === "key") return isObject(value) ? [step.key] : [];
  // A map's keys are sorted, so that the order in which they were written changes nothing.
  const keys = Array.isArray(value) ? Object.keys(value) : isObject(value) ? Object.keys(value).sort() : [];
  return step.take === "all" ? keys : keys.filter((key) => dig(value, key, step.key) === step.equals);
}

/** Every value that is set at a path. No value is visited twice, so the cost is bounded by the object's size. */
export function follow(root: unknown, path: Path): Match[] {
  let matches: Match[] = [{ value: root, at: [] }];
  for (const step of path) {
    matches = matches
      .flatMap(({ value, at }) => keysOf(value, step).map((key) => ({ value: dig(value, key), at: [...at, key] })))
      .filter(({ value }) => value !== undefined && value !== null);
  }
  return matches;
}
