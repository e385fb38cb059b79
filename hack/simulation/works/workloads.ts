import { dig } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";

/** So few names that Works and the member's own objects keep running into each other. */
export const WORK_NAMES = ["w1", "w2", "w3", "w4"] as const;
export const OBJECT_NAMES = ["map1", "map2", "map3", "map4", "app1", "app2"] as const;

/** Carries a number that is new with each manifest that anyone writes, so an object shows where it came from. */
const STAMP = "example.com/stamp";

export function manifestFor(name: string, stamp: number): Manifest {
  const metadata = { namespace: "default", name, annotations: { [STAMP]: String(stamp) } };
  return name.startsWith("app")
    ? { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: stamp } }
    : { apiVersion: "v1", kind: "ConfigMap", metadata, data: { value: `v${stamp}`, [`key${stamp % 3}`]: "set" } };
}

export function stampOf({ metadata }: Manifest): number {
  return Number(metadata.annotations?.[STAMP]);
}

export function isWorkload({ kind, metadata }: Manifest): boolean {
  return metadata.namespace === "default" && kind !== "Pod";
}

export function manifestsOf(work: Manifest): Manifest[] {
  return (dig(work, "spec", "workload", "manifests") ?? []) as Manifest[];
}

export const nameOf = ({ metadata }: Manifest): string => metadata.name;
