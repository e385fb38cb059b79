import { runsPods } from "./dependencies.ts";
import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

export const daemonSet: KindRules = { ...generic, ...runsPods(), reportsGeneration: true };
