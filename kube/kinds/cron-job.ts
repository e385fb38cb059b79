import { runsPods } from "./dependencies.ts";
import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

export const cronJob: KindRules = { ...generic, ...runsPods(["spec", "jobTemplate", "spec", "template", "spec"]) };
