import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import type { Command } from "commander";
import { exitCodeOf } from "../../kube/program/run.ts";

interface DemoFlags {
  readonly stop?: true;
  readonly dir?: string;
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** The demo is a program of its own, beside this one: it holds the local fleet, which the hub's code may not import. */
async function runDemo({ stop, dir }: DemoFlags): Promise<void> {
  const args = [...(stop ? ["--stop"] : []), ...(dir === undefined ? [] : [`--dir=${dir}`])];
  const child = spawn(process.execPath, [join(import.meta.dirname, "towline-demo.js"), ...args], { stdio: "inherit" });
  let stoppedBy: NodeJS.Signals | undefined;
  for (const signal of STOP_SIGNALS) {
    // The demo ends what it has started before it exits, and this process waits for that.
    process.on(signal, () => {
      stoppedBy = signal;
      child.kill(signal);
    });
  }
  const [status, killedBy] = await once(child, "exit");
  const signal = status === 0 ? undefined : (stoppedBy ?? killedBy);
  process.exitCode = signal ? exitCodeOf(signal) : status;
}

export function addDemoCommand(program: Command): void {
  program
    .command("demo")
    .summary("run a hub and two members on this machine")
    .description("Start a hub and two members on this machine, and deliver an example Deployment to them.")
    .option("--stop", "end the demo and discard its data")
    .option("--dir <dir>", "where its kubeconfigs, logs and data go (default: in Towline's cache)")
    .action(runDemo);
}
