import { namedAt } from "./dependencies.ts";
import type { KindRules } from "./rules.ts";
import { addressesOf, healthyIf, reachedAt } from "./status.ts";

export const ingress: KindRules = {
  dependencies: (manifest) => namedAt(manifest, manifest.spec, "Secret", ["tls.secretName"]),
  health: (live) => healthyIf(addressesOf(live.status).length > 0),
  whyUnwell: "no ingress controller has given it an address",
  sumStatus: ({ members }) => reachedAt(members.flatMap(({ status }) => addressesOf(status))),
};
