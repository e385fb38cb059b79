import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { FleetDirectory, type ProcessRecord } from "./directory.ts";

const EXIT_LIMIT_MS = 10_000;

/** The recorded processes that still run. A pid counts only if it runs the recorded program on this fleet's files. */
export function runningProcesses(directory: FleetDirectory): ProcessRecord[] {
  return directory.records().filter((record) => isOurs(record, directory));
}

/** Ends the fleet in `dir`, whoever started it, and resolves to the number of processes that were running. */
export async function stopFleet(dir: string): Promise<number> {
  const directory = new FleetDirectory(dir);
  const running = runningProcesses(directory);
  // The data is thrown away, so nothing is gained by the seconds that an API server takes over SIGTERM.
  for (const { pid } of running) kill(pid);

  const deadline = Date.now() + EXIT_LIMIT_MS;
  for (const record of running) {
    while (isOurs(record, directory)) {
      if (Date.now() > deadline) throw new Error(`${record.name} (pid ${record.pid}) does not end`);
      await sleep(20);
    }
  }
  directory.retire();
  return running.length;
}

function isOurs({ pid, program }: ProcessRecord, directory: FleetDirectory): boolean {
  if (!Number.isInteger(pid) || pid <= 0) return false;
  const command = commandLine(pid);
  return command.includes(program) && command.includes(` ${directory.path}/`);
}

/** Empty for a process that has ended. */
function commandLine(pid: number): string {
  try {
    return process.platform === "linux"
      ? readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ")
      : execFileSync("ps", ["-ww", "-o", "command=", "-p", String(pid)], { encoding: "utf8" });
  } catch {
    return "";
  }
}

function kill(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "ESRCH") throw new Error(`cannot end process ${pid}`, { cause });
  }
}
