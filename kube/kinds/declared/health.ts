import type { HealthRule } from "../../api/kind-rule.ts";
import type { Health } from "../../api/schema.ts";
import { isObject } from "../../meta/json.ts";
import type { Manifest } from "../../meta/objects.ts";
import { InterpreterError } from "../failure.ts";
import type { Answers } from "../layers.ts";
import { conditionOf, generationIn } from "../status.ts";
import type { Expression } from "./cel.ts";
import { follow, type Path, parsePath } from "./path.ts";

/** In the order in which they are asked, which is that of Flux's health checks. */
export const CHECKS = ["progressing", "failed", "healthy"] as const;
type Check = (typeof CHECKS)[number];
type Checks = readonly (readonly [Check, Expression])[];

const VERDICTS: Record<Check, Health> = { progressing: "Progressing", failed: "Unhealthy", healthy: "Healthy" };

let engine: typeof import("./cel.ts") | undefined;

/** The engine takes memory, so a program loads it only once it has an expression to check or an object to judge. */
export async function loadCel(): Promise<NonNullable<typeof engine>> {
  engine ??= await import("./cel.ts");
  return engine;
}

/** Whether the path holds a generation, and each that it holds is the present one. */
function isSeenAt(path: Path, live: Manifest): boolean {
  const seen = follow(live, path).map(({ value }) => generationIn({ observedGeneration: value }));
  return seen.length > 0 && seen.every((each) => each !== undefined && each >= (live.metadata.generation ?? 0));
}

/** Whether none of the usual places says that the status is about an older generation. */
function seemsCurrent({ metadata, status }: Manifest): boolean {
  const generation = metadata.generation ?? 0;
  const parts = [status, conditionOf(status, "Ready") ?? conditionOf(status, "Available")];
  return parts.every((part) => (generationIn(part) ?? generation) >= generation);
}

/**
 * A controller fills a status bit by bit, so an expression that reads a missing field is merely not true. But an
 * object is not Healthy while `progressing` or `failed` cannot be ruled out, which may be for a typo.
 */
function judge(source: string, checks: Checks, live: Manifest): Health {
  const isSilent = !isObject(live.status) || Object.keys(live.status).length === 0;
  if (isSilent && checks.some(([, { readsStatus }]) => readsStatus)) return "Progressing";
  let doubt: InterpreterError | undefined;
  for (const [operation, { evaluate }] of checks) {
    const outcome = evaluate(live);
    if (outcome === true) {
      if (operation === "healthy" && doubt) throw doubt;
      return VERDICTS[operation];
    }
    if (outcome === false) continue;
    doubt = new InterpreterError({ source, operation }, outcome.problem);
    if (!outcome.isMissing) throw doubt;
  }
  return "Progressing";
}

export function healthAnswers(source: string, rule: HealthRule): Answers {
  const path = rule.observedGeneration ? parsePath(rule.observedGeneration) : undefined;
  const hasObserved = path && ((live: Manifest): boolean => isSeenAt(path, live));
  let checks: Checks | undefined;
  return {
    hasObserved,
    prepare: async () => void (await loadCel()),
    health(live) {
      if (!engine) throw new InterpreterError({ source, operation: "health" }, "CEL has not been loaded");
      // A status about an older generation says nothing of this one, for good or ill.
      if (!(hasObserved ?? seemsCurrent)(live)) return "Progressing";
      const { compileExpression } = engine;
      checks ??= CHECKS.flatMap((name) => (rule[name] ? [[name, compileExpression(rule[name])] as const] : []));
      return judge(source, checks, live);
    },
  };
}
