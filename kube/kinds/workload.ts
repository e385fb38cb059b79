import { dig, digObjects, type JsonObject } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { podDefaults, strategyDefaults, stripEchoedAccount } from "./defaults.ts";
import { dependenciesOfPods } from "./dependencies.ts";
import { podSpecsAt } from "./paths.ts";
import { foldRepeats } from "./repeats.ts";
import type { FieldPath, KindRules, ReplicaCounts, StatusInput } from "./rules.ts";
import { timed } from "./status.ts";

/** What the kinds that run pods have in common. */

export const POD_TEMPLATE_SPEC: FieldPath = ["spec", "template", "spec"];

/** The rules that follow from having a pod's spec at this path. `strip` is the kind's own part. */
export function runsPods(
  podSpecPath: FieldPath,
  strip?: (object: Manifest) => void,
): Pick<KindRules, "hasPods" | "podSpecs" | "dependencies" | "derivedDefaults" | "strip"> {
  return {
    hasPods: true,
    podSpecs: podSpecsAt(podSpecPath),
    dependencies: (manifest) => dependenciesOfPods(manifest, [podSpecPath]),
    derivedDefaults: (manifest) => [
      ...podDefaults(manifest, podSpecPath),
      ...strategyDefaults(dig(manifest, "spec", "strategy") ?? dig(manifest, "spec", "updateStrategy")),
    ],
    strip(object) {
      stripEchoedAccount(object, podSpecPath);
      strip?.(object);
      foldRepeats(dig(object, ...podSpecPath));
    },
  };
}

type Shares = ReadonlyMap<string, number>;

function divideAmong(total: number, shares: Shares): Shares {
  const isEven = ![...shares.values()].some((share) => share > 0);
  const weights = [...shares.keys()].sort().map((name) => ({ name, weight: isEven ? 1 : (shares.get(name) ?? 0) }));
  const whole = weights.reduce((sum, { weight }) => sum + weight, 0);
  const parts = weights
    .map(({ name, weight }) => ({ name, floor: Math.floor((total * weight) / whole), rest: (total * weight) % whole }))
    .sort((a, b) => b.rest - a.rest);
  const leftOver = parts.reduce((left, { floor }) => left - floor, total);
  return new Map(parts.map(({ name, floor }, rank) => [name, floor + (rank < leftOver ? 1 : 0)]));
}

/** Each cluster asks in turn, and dividing anew for each would cost the square of their number. */
const lastDivision = new WeakMap<Shares, { readonly total: number; readonly parts: Shares }>();

/** One cluster's part of a total, in proportion to the shares, or evenly if all are zero. The parts add up exactly. */
export function portion(total: number, cluster: string, shares: Shares): number {
  if (lastDivision.get(shares)?.total !== total) lastDivision.set(shares, { total, parts: divideAmong(total, shares) });
  return lastDivision.get(shares)?.parts.get(cluster) ?? 0;
}

/**
 * Completes a sum with its observedGeneration. `kubectl rollout status` compares the sum with the template's replicas,
 * which one member can satisfy alone. So while the sum looks finished and a member is not, the generation is withheld.
 * A first generation has no earlier one to show, and Helm and Flux take none for the present one, so a condition tells them.
 */
export function withGeneration(input: StatusInput, sum: JsonObject, looksFinished: boolean): JsonObject {
  const { members, current, observedGeneration } = input;
  if (!looksFinished) return { ...sum, observedGeneration };
  const isUnwell = current && members.some(({ health }) => health !== "Healthy");
  const isAwaited = members.some(({ status }) => status.observedGeneration === undefined);
  const shown = isUnwell ? (observedGeneration ?? 1) - 1 : isAwaited ? undefined : observedGeneration;
  if (shown) return { ...sum, observedGeneration: shown };
  const message = "Not every cluster runs the latest revision yet";
  const reconciling = timed(input, { type: "Reconciling", status: "True", reason: "AwaitingClusters", message });
  return { ...sum, observedGeneration: undefined, conditions: [...digObjects(sum, "conditions"), reconciling] };
}

/** `countReplicas` for every kind that does not have its own. */
export function countReplicas(status: JsonObject, desired: number | undefined): ReplicaCounts | undefined {
  if (desired === undefined) return undefined;
  return { desired, ready: status.readyReplicas ?? status.ready, updated: status.updatedReplicas };
}

/** The images of a workload's containers. Undefined for a kind that has none. */
export function imagesOf(manifest: Manifest, { podSpecs }: KindRules): string[] | undefined {
  return podSpecs?.(manifest)
    .flatMap((path) => digObjects(manifest, ...path, "containers"))
    .flatMap(({ image }) => (image === undefined ? [] : String(image)));
}
