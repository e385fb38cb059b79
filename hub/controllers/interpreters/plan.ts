import { type Definition, targetOf } from "../../../kube/api/definitions.ts";
import { describes, type Findings } from "../../../kube/kinds/definition-layers.ts";
import { type ConditionDraft, condition } from "../../../kube/meta/conditions.ts";

type Served = readonly { readonly apiVersion: string; readonly kind: string }[];

function readiness(definition: Definition, { errors }: Findings, served: Served): ConditionDraft {
  if (errors.length > 0) {
    const message = `${errors.join("; ")}. Workloads that need a broken answer stay as they are until it is mended.`;
    return condition("Ready", false, "Invalid", message);
  }
  if (served.some((type) => describes(definition, type))) return condition("Ready", true, "Compiled", "It is in use.");
  const kind = targetOf(definition);
  const message =
    served.length > 0
      ? `The hub serves ${kind} only as ${served.map(({ apiVersion }) => apiVersion).join(", ")}.`
      : `The hub does not serve ${kind}. Check the spelling, or install its CRD. It still applies in Bundles and Works.`;
  return condition("Ready", false, "KindNotServed", message);
}

/** The conditions of a rule or a customization. `served` has the versions of its kind that the hub serves. */
export function conditionsOf(definition: Definition, findings: Findings, served: Served): ConditionDraft[] {
  const others = [...Map.groupBy(findings.shadowed, ({ by }) => by)].map(
    ([by, lost]) => `${by} answers ${lost.map(({ question }) => question).join(", ")} in its place.`,
  );
  const shadowed = others.length > 0 ? [condition("Shadowed", true, "Outranked", others.join(" "))] : [];
  return [readiness(definition, findings, served), ...shadowed];
}
