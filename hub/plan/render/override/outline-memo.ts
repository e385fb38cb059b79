import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type Budget, MAX_RENDER_COST, OverBudget } from "../budget.ts";
import { outlineJson } from "./json-text.ts";
import type { Outlined, Part } from "./outline.ts";
import { Problem } from "./problem.ts";
import { outlineYaml } from "./yaml-parse.ts";

export type Format = "json" | "yaml";

/** What came of parsing a text. Without a result, the budget ran out, and `cost` is what it had taken by then. */
interface Parsed {
  readonly cost: number;
  readonly result?: Part | Problem;
}

/** An outline's memory goes with its cost, so this keeps some tens of megabytes at most. */
const MAX_KEPT_COST = 2 * MAX_RENDER_COST;
/** A small file is not worth its place. */
const MIN_KEPT_COST = MAX_KEPT_COST / 1_000;

/** A template is planned again on many triggers, with the same files. */
const recent = new LRUCache<string, Parsed>({
  maxSize: MAX_KEPT_COST,
  sizeCalculation: ({ cost, result }) => Math.ceil(result && !(result instanceof Problem) ? cost : MIN_KEPT_COST),
});

function remember(key: string, parsed: Parsed): void {
  if (parsed.cost >= MIN_KEPT_COST) recent.set(key, parsed);
}

/** A remembered parse costs the budget what a fresh one would, so the memo changes the time and never the outcome. */
function parse(key: string, text: string, format: Format, budget: Budget): Part | Problem {
  const known = recent.get(key);
  if (known && (known.result || known.cost > budget.left)) {
    budget.spendUnits(known.cost);
    return known.result as Part | Problem;
  }
  const before = budget.left;
  let result: Part | Problem;
  try {
    result = (format === "yaml" ? outlineYaml : outlineJson)(text, budget).document;
  } catch (error) {
    if (error instanceof OverBudget) remember(key, { cost: before - budget.left });
    if (!(error instanceof Problem)) throw error;
    result = error;
  }
  remember(key, { cost: before - budget.left, result });
  return result;
}

/** Outlines texts for one render, which pays once for each. */
export function outliner(budget: Budget): (text: string, format: Format) => Outlined {
  const paid = new Map<string, Part | Problem>();
  return (text, format) => {
    budget.spend("char", 2 * text.length);
    const key = format + hash("sha256", text, "base64");
    const result = paid.get(key) ?? parse(key, text, format, budget);
    paid.set(key, result);
    if (result instanceof Problem) throw result;
    return { text, document: result };
  };
}
