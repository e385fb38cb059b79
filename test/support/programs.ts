import { spawn } from "node:child_process";
import { once } from "node:events";
import type { BundleName } from "../../hack/build/bundles.ts";
import { bundleCommand, type Programs, toFlags } from "../../hack/fleet/command-lines.ts";

/** Starts one of our programs. `output` grows as it runs. One that outstays a minute is killed, and has no exit code. */
export function launch(programs: Programs, name: BundleName, flags: Record<string, string>, ...more: string[]) {
  const [file, ...args] = bundleCommand(programs, name, [...toFlags(flags), ...more]);
  const child = spawn(file, args, { timeout: 60_000, killSignal: "SIGKILL" });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  const ended = once(child, "close").then(() => ({ code: child.exitCode, ...output }));
  return { child, output, ended };
}

/** Runs one of our programs until it ends by itself. */
export function runToEnd(...args: Parameters<typeof launch>) {
  return launch(...args).ended;
}

/** The value of a metric that has no labels. */
export async function metricOf({ probeUrl }: { probeUrl: string }, name: string) {
  const page = await (await fetch(`${probeUrl}/metrics`)).text();
  return Number(new RegExp(`^${name} (\\S+)$`, "m").exec(page)?.[1]);
}
