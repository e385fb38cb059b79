import { dig, digObjects } from "../json.ts";
import type { Manifest } from "../objects.ts";
import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

/** What a CRD says about one version of its kind. */
export function customRules(crd: Manifest, version: string): KindRules {
  const served = digObjects(crd, "spec", "versions").find(({ name }) => name === version);
  const path = dig(served, "subresources", "scale", "specReplicasPath");
  return { ...generic, replicasPath: typeof path === "string" ? path.split(".").slice(1) : undefined };
}
