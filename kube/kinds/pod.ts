import { runsPods } from "./dependencies.ts";
import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

export const pod: KindRules = { ...generic, ...runsPods(["spec"]), fixedReplicas: 1 };
