import { dig } from "../meta/json.ts";
import { drop, dropUndeclared } from "./assigned.ts";
import type { KindRules } from "./rules.ts";
import { healthyIf } from "./status.ts";

export const persistentVolume: KindRules = {
  holdsData: true,

  strip(object) {
    drop(object.metadata.annotations, "pv.kubernetes.io/bound-by-controller");
    dropUndeclared(object, "claimRef");
    // A member that finds another cluster's UID here takes the claim for deleted, and releases the volume.
    drop(dig(object, "spec", "claimRef"), "uid", "resourceVersion");
  },

  health: (live) => healthyIf(["Available", "Bound"].includes(String(dig(live, "status", "phase")))),
};
