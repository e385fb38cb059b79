import { groupKind } from "../objects.ts";
import { customResourceDefinition } from "./custom-resource-definition.ts";
import { deployment } from "./deployment.ts";
import { generic } from "./generic.ts";
import { namespace } from "./namespace.ts";
import type { KindRules } from "./rules.ts";

const KINDS = new Map<string, KindRules>([
  ["CustomResourceDefinition.apiextensions.k8s.io", customResourceDefinition],
  ["Deployment.apps", deployment],
  ["Namespace", namespace],
]);

export function rulesFor(type: { apiVersion: string; kind: string }): KindRules {
  return KINDS.get(groupKind(type)) ?? generic;
}
