import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, lstatSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { logTail } from "../../fleet/process.ts";
import { type Command, run } from "../provider.ts";

/** The cgroup v1 hierarchies that a kubelet and runc use. */
export const CONTROLLERS = ["blkio", "cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids", "systemd"];
/** Debian keeps iptables and ip there, also where root's PATH lacks them. */
export const SYSTEM_PATH = `${process.env.PATH}:/usr/sbin:/sbin`;

const SCRIPT = join(import.meta.dirname, "sandbox.sh");
const DIRECTORY_NAME = /^towline-e2e-(\d+)-\w+$/;

/** The namespaces of one node. They end with this process at the latest, because it holds their init's input. */
export class Sandbox {
  readonly dir: string;
  readonly #holder: ChildProcessWithoutNullStreams;
  readonly #ended: Promise<{ status: unknown; errors: string }>;
  readonly #daemons: string[] = [];
  #pid: number | undefined;

  constructor(name: string) {
    this.dir = join(tmpdir(), `towline-e2e-${process.pid}-${name}`);
    mkdirSync(this.dir, { mode: 0o700 });
    // Detached, so that a Ctrl-C does not reach the process that cleans up after it.
    this.#holder = spawn("bash", [SCRIPT, "hold", this.dir, ...CONTROLLERS], {
      detached: true,
      env: { PATH: SYSTEM_PATH, HOME: this.dir },
    });
    // A holder that has gone is reported by `open` or `close`.
    this.#holder.stdin.on("error", () => {});
    this.#ended = Promise.all([once(this.#holder, "exit"), text(this.#holder.stderr)]).then(([[status], errors]) => ({
      status,
      errors,
    }));
  }

  /** Resolves once commands can enter. */
  async open(): Promise<void> {
    const first = await Promise.race([once(this.#holder.stdout, "data"), this.#ended]);
    if (!Array.isArray(first)) throw new Error(`cannot make the namespaces of a node: ${first.errors}`);
    this.#pid = Number(String(first[0]));
  }

  get pid(): number {
    if (this.#pid === undefined) throw new Error(`${this.dir} is not open`);
    return this.#pid;
  }

  /** With the node's network and this machine's files. It dies with the node. */
  beside(command: Command): Command {
    return ["nsenter", `--target=${this.pid}`, "--net", "--pid", "--", ...command];
  }

  /** With the node's network and files. */
  inside(command: Command): Command {
    const namespaces = ["--net", "--pid", "--mount", "--uts"];
    return ["nsenter", `--target=${this.pid}`, ...namespaces, "--", "env", `PATH=${SYSTEM_PATH}`, ...command];
  }

  /** Writes a file in the directory, an object as JSON, and gives its path. */
  write(name: string, content: string | object): string {
    const file = join(this.dir, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
    return file;
  }

  startDaemon(name: string, command: Command): void {
    this.write(`${name}.argv`, command.map((word) => `${word}\0`).join(""));
    this.write(`${name}.log`, "");
    this.#daemons.push(name);
    this.#holder.stdin.write(`${name}\n`);
  }

  logs(): string {
    return this.#daemons.map((name) => logTail(join(this.dir, `${name}.log`))).join("\n");
  }

  /** Resolves once its processes, cgroups and files have gone. */
  async close(): Promise<void> {
    this.#holder.stdin.end();
    const { errors } = await this.#ended;
    if (existsSync(this.dir)) throw new Error(`cannot remove ${this.dir}: ${errors}`);
  }
}

/** Removes the files and empty cgroups of runs that were killed together with their holders. */
export async function clearAbandonedSandboxes(): Promise<void> {
  for (const name of readdirSync(tmpdir())) {
    const owner = DIRECTORY_NAME.exec(name)?.[1];
    if (owner === undefined || existsSync(`/proc/${owner}`)) continue;
    const dir = join(tmpdir(), name);
    // The directory lists what to remove, so one that another user made is not believed.
    if (lstatSync(dir, { throwIfNoEntry: false })?.uid === 0) await run(["bash", SCRIPT, "clear", dir]);
  }
}
