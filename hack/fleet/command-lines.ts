import { type BundleName, bundleFile, NODE_FLAGS } from "../build/bundles.ts";

export type CommandLine = [string, ...string[]];

/** The absolute paths of what a fleet runs. */
export interface Programs {
  readonly node: string;
  readonly etcd: string;
  readonly "kube-apiserver": string;
  readonly "kube-controller-manager": string;
  readonly "kube-scheduler": string;
  readonly kubectl: string;
  /** Where the bundles are. */
  readonly distDir: string;
}

/** Each setting as `--name value`. A boolean must be joined to its name, or Go's flag parsers take it for an operand. */
export function toFlags(settings: Readonly<Record<string, string | number | boolean>>): string[] {
  return Object.entries(settings).flatMap(([name, value]) =>
    typeof value === "boolean" ? [`--${name}=${value}`] : [`--${name}`, String(value)],
  );
}

export function bundleCommand(
  { node, distDir }: Programs,
  name: BundleName,
  args: readonly string[],
  nodeFlags: readonly string[] = [],
): CommandLine {
  return [node, ...(NODE_FLAGS[name] ?? []), ...nodeFlags, bundleFile(distDir, name), ...args];
}
