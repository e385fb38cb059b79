import {
  type CelInput,
  CelScalar,
  type CelValue,
  celEnv,
  celFunc,
  isCelError,
  isCelList,
  isCelMap,
  parse,
  plan,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { dig, isObject } from "../../meta/json.ts";
import type { Manifest } from "../../meta/objects.ts";

/** Evaluates CEL within a budget. Only `health.ts` imports this file, and only when an expression is needed. */

type Expr = NonNullable<ReturnType<typeof parse>["expr"]>;

/** True or false, or else why neither. `isMissing` says that the object lacks a field that was read. */
export type Outcome = boolean | { readonly problem: string; readonly isMissing: boolean };

export interface Expression {
  readonly readsStatus: boolean;
  readonly evaluate: (object: Manifest) => Outcome;
}

/** About one for each operation, and one for each 64 characters that an operation reads. */
const MAX_COST = 50_000;
const VARIABLES = ["apiVersion", "kind", "metadata", "spec", "status", "self"];
const TYPES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
/** The evaluator handles these itself, and their cost does not depend on their operands' size. */
const CONTROL = ["_&&_", "_||_", "_?_:_", "_[_]", "@not_strictly_false"];
/** Their work can grow with the product of their operands' lengths, so they pay for each character. */
const COSTLY = ["matches", "replace", "split", "join", "format", "indexOf", "lastIndexOf"];
const MISSING = /^(field not found|unresolved attribute|index -?\d+ out of bounds)/;

/** Evaluation is synchronous, so one counter serves every expression. */
let spent = 0;

function spend(cost: number): void {
  spent += cost;
  if (spent > MAX_COST) throw new Error("too costly");
}

function weigh(value: CelValue, perCharacter: number): void {
  spend(typeof value === "string" || value instanceof Uint8Array ? 1 + value.length * perCharacter : 1);
  if (isCelList(value) || isCelMap(value)) for (const item of value.values()) weigh(item, perCharacter);
}

/** The library has no limit on cost, so `meter` adds calls to these. No expression can spell their names. */
const { DYN, INT } = CelScalar;
const env = celEnv({
  funcs: [
    ...strings,
    celFunc("@spend", [DYN, INT], DYN, (value, cost) => {
      spend(Number(cost));
      return value;
    }),
    celFunc("@weigh", [DYN], DYN, (value) => {
      weigh(value, 1 / 64);
      return value;
    }),
    celFunc("@weighText", [DYN], DYN, (value) => {
      weigh(value, 4);
      return value;
    }),
    celFunc("@count", [DYN], DYN, (value) => {
      spend(isCelList(value) || isCelMap(value) ? value.size : 1);
      return value;
    }),
  ],
});

function through(name: string, inner: Expr, ...more: Expr[]): Expr {
  const value = { $typeName: "cel.expr.Expr.Call" as const, function: name, args: [inner, ...more] };
  return { ...inner, exprKind: { case: "callExpr", value } };
}

const nameOf = (expr: Expr | undefined): string | undefined =>
  expr?.exprKind.case === "identExpr" ? expr.exprKind.value.name : undefined;

/**
 * Rewrites an expression, in place, so that it pays for each turn of a loop and for each operand. Notes the variables
 * that it reads in `read`, throws on a name that means nothing, and returns the number of its nodes.
 */
function meter(expr: Expr | undefined, bound: readonly string[], read: Set<string>): number {
  const all = (parts: readonly (Expr | undefined)[], names = bound): number =>
    parts.reduce((sum, part) => sum + meter(part, names, read), 1);
  const node = expr?.exprKind;
  switch (node?.case) {
    case "identExpr": {
      const { name } = node.value;
      if (bound.includes(name) || TYPES.includes(name)) return 1;
      if (!VARIABLES.includes(name)) throw new Error(`unknown variable ${name}; there are ${VARIABLES.join(", ")}`);
      read.add(name);
      return 1;
    }
    case "selectExpr":
      return all([node.value.operand]);
    case "listExpr":
      return all(node.value.elements);
    case "structExpr":
      return all(
        node.value.entries.flatMap(({ keyKind, value }) => [
          keyKind.case === "mapKey" ? keyKind.value : undefined,
          value,
        ]),
      );
    case "callExpr": {
      const call = node.value;
      if (CONTROL.includes(call.function)) return all(call.args);
      if (!env.funcs.find(call.function)) throw new Error(`unknown function ${call.function}`);
      const size = all([call.target, ...call.args]);
      const scale = COSTLY.includes(call.function) ? "@weighText" : "@weigh";
      // A macro's own result grows by one item a turn, and each item has been weighed.
      const weighed = (operand: Expr): Expr => through(nameOf(operand)?.startsWith("@") ? "@count" : scale, operand);
      call.args = call.args.map(weighed);
      call.target &&= weighed(call.target);
      return size;
    }
    case "comprehensionExpr": {
      const loop = node.value;
      const turn = all([loop.loopCondition, loop.loopStep, loop.result], [...bound, loop.iterVar, loop.accuVar]);
      const size = turn + all([loop.iterRange, loop.accuInit]);
      loop.iterRange &&= through("@count", loop.iterRange);
      loop.loopCondition &&= through("@spend", loop.loopCondition, parse(String(turn)).expr as Expr);
      return size;
    }
    default:
      return expr ? 1 : 0;
  }
}

/** As in Kubernetes, a whole number is an int. */
function toInput(value: unknown): CelInput {
  if (Array.isArray(value)) return value.map(toInput);
  if (isObject(value)) {
    const fields = Object.entries(value).filter(([, each]) => each !== undefined);
    return new Map(fields.map(([key, each]) => [key, toInput(each)]));
  }
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value === "string" || typeof value === "boolean") return value;
  // What is left is null, or an integer that `parseJson` kept as text.
  return value ? BigInt(JSON.stringify(value)) : null;
}

/** CEL's errors are values, and a loop may make thousands. Their stack traces would take most of its time. */
function withoutStacks<T>(run: () => T): T {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return run();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Throws an Error that says what is wrong with the text. */
export function compileExpression(text: string): Expression {
  const parsed = parse(text);
  const read = new Set<string>();
  meter(parsed.expr, [], read);
  const run = plan(env, parsed);
  return {
    readsStatus: read.has("status"),
    evaluate(object) {
      const values = [...read].map((name) => [name, name === "self" ? object : dig(object, name)] as const);
      const bindings = values.flatMap(([name, value]) => (value === undefined ? [] : [[name, toInput(value)]]));
      spent = 0;
      const result = withoutStacks(() => run(Object.fromEntries(bindings)));
      // `||` and `&&` can swallow an error, so the counter decides.
      if (spent > MAX_COST) return { problem: `it takes more than ${MAX_COST} steps`, isMissing: false };
      if (typeof result === "boolean") return result;
      if (!isCelError(result)) return { problem: "it gives neither true nor false", isMissing: false };
      return { problem: result.message.slice(0, 200), isMissing: MISSING.test(result.message) };
    },
  };
}
