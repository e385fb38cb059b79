import { execFile } from "node:child_process";
import type { BundleName } from "../../hack/build/bundles.ts";
import { bundleCommand, type Programs, toFlags } from "../../hack/fleet/command-lines.ts";

/** Runs one of our programs until it ends by itself. One that outstays a minute is killed, and has no exit code. */
export function runToEnd(programs: Programs, name: BundleName, flags: Record<string, string>, ...more: string[]) {
  const [file, ...args] = bundleCommand(programs, name, [...toFlags(flags), ...more]);
  return new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
    const child = execFile(file, args, { timeout: 60_000, killSignal: "SIGKILL" }, (_error, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
}

/** The value of a metric that has no labels. */
export async function metricOf({ probeUrl }: { probeUrl: string }, name: string) {
  const page = await (await fetch(`${probeUrl}/metrics`)).text();
  return Number(new RegExp(`^${name} (\\S+)$`, "m").exec(page)?.[1]);
}
