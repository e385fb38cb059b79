import type { Manifest } from "../../../kube/meta/objects.ts";
import { stamped } from "../manifests.ts";

/** So few names that Works and the member's own objects keep running into each other. */
export const WORK_NAMES = ["w1", "w2", "w3", "w4"] as const;
export const OBJECT_NAMES = ["map1", "map2", "map3", "map4", "app1", "app2"] as const;

export function manifestFor(name: string, stamp: number): Manifest {
  const metadata = { namespace: "default", name, annotations: stamped(stamp) };
  return name.startsWith("app")
    ? { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: stamp } }
    : { apiVersion: "v1", kind: "ConfigMap", metadata, data: { value: `v${stamp}`, [`key${stamp % 3}`]: "set" } };
}

export function isWorkload({ kind, metadata }: Manifest): boolean {
  return metadata.namespace === "default" && kind !== "Pod";
}
