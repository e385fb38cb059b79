import { drop } from "./assigned.ts";
import type { KindRules } from "./rules.ts";

export const secret: KindRules = {
  /** Each member fills a token Secret for its own ServiceAccount. The hub's token must never leave the hub. */
  strip(object) {
    if (object.type !== "kubernetes.io/service-account-token") return;
    const { labels, annotations } = object.metadata;
    drop(annotations, "kubernetes.io/service-account.uid");
    drop(labels, "kubernetes.io/legacy-token-last-used", "kubernetes.io/legacy-token-invalid-since");
    drop(object.data, "token", "ca.crt", "namespace");
    if (Object.keys(object.data ?? {}).length === 0) delete object.data;
  },

  health: () => "Healthy",
};
