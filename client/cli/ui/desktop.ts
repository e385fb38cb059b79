// What `towline ui` asks of the user's machine.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

/** Opens `$BROWSER`, or the desktop's choice. It may resolve only when the browser is closed. */
export async function openBrowser(url: string): Promise<void> {
  const opener = process.env.BROWSER || (process.platform === "darwin" ? "open" : "xdg-open");
  // In a process group of its own, the browser outlives Ctrl-C.
  const [status] = await once(spawn(opener, [url], { stdio: "ignore", detached: true }), "exit");
  if (status !== 0) throw new Error(`${opener} exited with status ${status}`);
}

async function isBackgroundJob(): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const state = await promisify(execFile)("ps", ["-o", "stat=", "-p", String(process.pid)]).catch(() => undefined);
  return state !== undefined && !state.stdout.includes("+");
}

/** Calls `handler` for each line of input. A background job would be stopped for reading its terminal, so it does not. */
export async function onEnter(handler: () => void, signal: AbortSignal): Promise<void> {
  if (await isBackgroundJob()) return;
  createInterface({ input: process.stdin, terminal: false, signal })
    .on("line", handler)
    .on("error", () => {});
}
