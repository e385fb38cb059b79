import { dig, digCount, digObjects, isObject } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { countOrigin, dropGatedDefault } from "./assigned.ts";
import { podDependencies } from "./dependencies.ts";
import { replicasAt } from "./paths.ts";
import type { KindRules } from "./rules.ts";
import { agreed, hasObserved, healthyIf, sumCounters, total } from "./status.ts";
import { POD_TEMPLATE_SPEC, portion, runsPods, withGeneration } from "./workload.ts";

const ROLLING_UPDATE = ["spec", "updateStrategy", "rollingUpdate"];

/** How many pods the controller will bring up to date by itself. */
function toUpdate(set: Manifest): number {
  if (dig(set, "spec", "updateStrategy", "type") === "OnDelete") return 0;
  return digCount(set, "spec", "replicas") - digCount(set, ...ROLLING_UPDATE, "partition");
}

export const statefulSet: KindRules = {
  ...runsPods(POD_TEMPLATE_SPEC, (set) => dropGatedDefault(set, [...ROLLING_UPDATE, "maxUnavailable"], 1)),
  ...replicasAt(["spec", "replicas"]),
  countOrigin,
  selectsPods: true,
  reportsGeneration: true,

  mayOwnClaims: (set) => dig(set, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete",
  disownClaims: { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } } },

  /** The partition counts the pods that stay on the old revision, so it is divided as they are. */
  divide(manifest, cluster, shares) {
    const rolling = dig(manifest, ...ROLLING_UPDATE);
    if (isObject(rolling) && typeof rolling.partition === "number") {
      rolling.partition = portion(rolling.partition, cluster, shares);
    }
  },

  /** A claim template replaces the volume of its name, and the member makes those claims itself. */
  dependencies(manifest) {
    const templated = digObjects(manifest, "spec", "volumeClaimTemplates").map((each) => dig(each, "metadata", "name"));
    const podSpec = dig(manifest, ...POD_TEMPLATE_SPEC);
    const volumes = digObjects(podSpec, "volumes").filter(({ name }) => !templated.includes(name));
    return podDependencies(manifest, { ...(isObject(podSpec) && podSpec), volumes });
  },

  health(live) {
    const count = (name: string): number => digCount(live, "status", name);
    const wanted = digCount(live, "spec", "replicas");
    const isScaled = count("replicas") === wanted && count("availableReplicas") >= wanted;
    return healthyIf(hasObserved(live) && isScaled && count("updatedReplicas") >= toUpdate(live));
  },

  sumStatus(input) {
    const { members, counted = members, template } = input;
    const sum = {
      ...sumCounters(
        counted,
        ["readyReplicas", "currentReplicas", "updatedReplicas"],
        ["replicas", "availableReplicas"],
      ),
      currentRevision: agreed(members, "currentRevision"),
      updateRevision: agreed(members, "updateRevision"),
    };
    // Without a partition, kubectl goes by the revisions and ignores the updated count.
    const isPartitioned = dig(template, ...ROLLING_UPDATE, "partition") !== undefined;
    const looksFinished =
      total(counted, "readyReplicas") >= digCount(template, "spec", "replicas") &&
      (!isPartitioned || total(counted, "updatedReplicas") >= toUpdate(template));
    return withGeneration(input, sum, looksFinished);
  },
};
