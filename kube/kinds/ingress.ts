import { namedAt } from "./dependencies.ts";
import { addressesOf, reachedAt } from "./load-balancer.ts";
import type { KindRules } from "./rules.ts";
import { healthyIf } from "./status.ts";

export const ingress: KindRules = {
  dependencies: (manifest) => namedAt(manifest, manifest.spec, "Secret", ["tls.secretName"]),
  health: (live) => healthyIf(addressesOf(live.status).length > 0),
  sumStatus: ({ members }) => reachedAt(members.flatMap(({ status }) => addressesOf(status))),
};
