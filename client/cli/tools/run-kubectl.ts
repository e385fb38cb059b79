import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { ExitError, exitCodeOf } from "../../../kube/program/run.ts";
import { overlayKubeconfig, type Route } from "./route.ts";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** The exit codes are those of a shell. */
function notStarted(cause: NodeJS.ErrnoException): Error {
  return cause.code === "ENOENT"
    ? new ExitError(127, "kubectl is not on the PATH: install it, or use `towline kubeconfig` with another tool")
    : new ExitError(126, "cannot run kubectl", { cause });
}

/** Runs the user's kubectl on this process's own input and output, and resolves with its exit code. */
export async function runKubectl(route: Route, args: readonly string[], signal: AbortSignal): Promise<number> {
  signal.throwIfAborted();
  const { overlay, files } = overlayKubeconfig(route);
  const unlistable = files.find((file) => file.includes(delimiter));
  if (unlistable) throw new Error(`kubectl cannot be given ${unlistable}, since its path has a "${delimiter}"`);
  const dir = mkdtempSync(join(tmpdir(), "towline-kubectl-"));
  process.once("exit", () => rmSync(dir, { recursive: true, force: true }));
  const file = join(dir, "kubeconfig");
  writeFileSync(file, JSON.stringify(overlay));

  // Unlike a flag, the variable also reaches kubectl's plugins.
  const env = { ...process.env, KUBECONFIG: [file, ...files].join(delimiter) };
  const child = spawn("kubectl", args, { stdio: "inherit", env });
  // kubectl gets to restore the terminal and close its ports. One that ignores the signal ends when this process does.
  for (const each of STOP_SIGNALS) process.on(each, () => child.kill(each));
  process.once("exit", () => child.kill("SIGKILL"));
  const [code, killedBy] = await once(child, "exit").catch((cause) => Promise.reject(notStarted(cause)));
  return code ?? exitCodeOf(killedBy);
}
