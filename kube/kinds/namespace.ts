import type { KindRules } from "./rules.ts";
import { healthyIf } from "./status.ts";

export const namespace: KindRules = {
  holdsOthers: true,
  isNamespace: true,

  strip(object) {
    // Both come from the server: the spec holds only the `kubernetes` finalizer.
    delete object.spec;
    delete object.metadata.labels?.["kubernetes.io/metadata.name"];
  },

  health: (live) => healthyIf(!live.metadata.deletionTimestamp),
};
