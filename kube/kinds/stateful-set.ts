import { runsPods } from "./dependencies.ts";
import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

export const statefulSet: KindRules = {
  ...generic,
  ...runsPods(),
  replicasPath: ["spec", "replicas"],
  reportsGeneration: true,
};
