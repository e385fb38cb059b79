import { dig, isObject } from "../meta/json.ts";
import { parseMillis } from "../meta/quantity.ts";
import { drop, dropBlank, dropUndeclared } from "./assigned.ts";
import type { KindRules } from "./rules.ts";
import { agreed, healthyIf } from "./status.ts";

const BINDING_ANNOTATIONS = [
  "pv.kubernetes.io/bind-completed",
  "pv.kubernetes.io/bound-by-controller",
  "pv.kubernetes.io/migrated-to",
  "volume.beta.kubernetes.io/storage-provisioner",
  "volume.kubernetes.io/selected-node",
  "volume.kubernetes.io/storage-provisioner",
  "volume.kubernetes.io/storage-resizer",
];

export const persistentVolumeClaim: KindRules = {
  holdsData: true,

  strip(object) {
    drop(object.metadata.annotations, ...BINDING_ANNOTATIONS);
    dropUndeclared(object, "volumeName", "storageClassName");
  },

  normalize({ metadata, spec }) {
    drop(metadata.annotations, "pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller");
    dropBlank(spec, "volumeName");
    // An empty class means "no class", which is a choice. Only null leaves it to the member.
    if (dig(spec, "storageClassName") === null) drop(spec, "storageClassName");
  },
  // A volume that has grown cannot shrink.
  retain(manifest, live) {
    const requests = dig(manifest, "spec", "resources", "requests");
    const theirs = dig(live, "spec", "resources", "requests", "storage");
    if (isObject(requests) && parseMillis(theirs) > parseMillis(requests.storage)) requests.storage = theirs;
  },

  health: (live) => healthyIf(dig(live, "status", "phase") === "Bound"),

  sumStatus({ members }) {
    if (agreed(members, "phase") !== "Bound") {
      return { phase: members.some(({ status }) => status.phase === "Lost") ? "Lost" : "Pending" };
    }
    // Each member has a volume of its own, so the room to count on is the smallest.
    const [storage] = members
      .flatMap(({ status }) => dig(status, "capacity", "storage") ?? [])
      .sort((a, b) => Number(parseMillis(a) - parseMillis(b)));
    return { phase: "Bound", accessModes: agreed(members, "accessModes"), capacity: storage && { storage } };
  },
};
