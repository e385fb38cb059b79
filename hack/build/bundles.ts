import { join } from "node:path";

/** Each program that is bundled, with its entry point. */
export const BUNDLES = {
  "towline-hub": "hub/main.ts",
  "towline-agent": "agent/main.ts",
  towline: "hub/cli/main.ts",
  "towline-demo": "hack/fleet/demo-main.ts",
  "node-simulator": "hack/simulator/main.ts",
} as const;

export type BundleName = keyof typeof BUNDLES;

/** How Node is tuned for the bundles. V8's default young generation is sized for speed, at tens of MiB a process. */
export const NODE_FLAGS: readonly string[] = ["--max-semi-space-size=4"];

export function bundleFile(distDir: string, name: BundleName): string {
  return join(distDir, `${name}.js`);
}
