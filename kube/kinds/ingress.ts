import { namedAt } from "./dependencies.ts";
import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

export const ingress: KindRules = {
  ...generic,
  dependencies: (manifest) => namedAt(manifest, manifest.spec, "Secret", ["tls.secretName"]),
};
