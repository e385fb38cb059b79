import { join } from "node:path";

/** Each program that is bundled, with its entry point. */
export const BUNDLES = {
  "towline-hub": "hub/main.ts",
  "towline-agent": "agent/main.ts",
  towline: "client/cli/main.ts",
  "towline-demo": "hack/fleet/demo-main.ts",
  "node-simulator": "hack/simulator/main.ts",
} as const;

export type BundleName = keyof typeof BUNDLES;

/** V8's defaults are sized for speed, at tens of MiB a process: a small old generation that grows slowly saves most. */
const FRUGAL = ["--initial-old-space-size=16", "--heap-growing-percent=20", "--liftoff-only", "--v8-pool-size=1"];

/** How Node is tuned for each program. An agent mostly waits, so it also does without the optimising compilers. */
export const NODE_FLAGS: Readonly<Partial<Record<BundleName, readonly string[]>>> = {
  "towline-hub": ["--max-semi-space-size=8", ...FRUGAL],
  "towline-agent": ["--max-semi-space-size=4", ...FRUGAL, "--no-turbofan", "--no-maglev"],
};

export function bundleFile(distDir: string, name: BundleName): string {
  return join(distDir, `${name}.js`);
}
