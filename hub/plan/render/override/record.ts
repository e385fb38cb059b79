import { canonicalJson, isObject } from "../../../../kube/json.ts";
import type { OverrideRule } from "./select.ts";

/** For each of a Work's two annotations. All of an object's annotations together may hold 256 KiB. */
export const MAX_RECORD_BYTES = 32 * 1024;

function withoutValues(node: unknown): unknown {
  if (Array.isArray(node)) return node.map(withoutValues);
  if (!isObject(node)) return node;
  const kept = Object.entries(node).filter(([key]) => key !== "value");
  return Object.fromEntries(kept.map(([key, child]) => [key, withoutValues(child)]));
}

function fits(text: string): boolean {
  return Buffer.byteLength(text) <= MAX_RECORD_BYTES;
}

/**
 * Karmada's record of applied rules: a JSON list of `{policyName, overriders}`. One that is too long loses its values,
 * then its overriders, then its last policies.
 */
export function recordOf(rules: readonly OverrideRule[], { secret }: { secret: boolean }): string | undefined {
  if (rules.length === 0) return undefined;
  const items = rules.map(({ policy, overriders }) => ({ policyName: policy.name, overriders }));
  const whole = secret ? undefined : canonicalJson(items);
  if (whole && fits(whole)) return whole;
  const outline = canonicalJson(withoutValues(items));
  if (fits(outline)) return outline;

  const names = [...new Set(items.map(({ policyName }) => policyName))];
  const brief = names.map((policyName) => canonicalJson({ policyName, overriders: {} }));
  let bytes = 1;
  const kept = brief.filter((item) => {
    bytes += Buffer.byteLength(item) + 1;
    return bytes <= MAX_RECORD_BYTES;
  });
  return `[${kept.join(",")}]`;
}
