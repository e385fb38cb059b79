import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export interface ProcessSpec {
  readonly name: string;
  /** The program's absolute path, then arguments that hold all of its settings. */
  readonly command: readonly [string, ...string[]];
  /** The default is the root. */
  readonly cwd?: string;
  /** Runs before each start. */
  readonly prepare?: () => void;
  readonly logFile: string;
  /** Whether it outlives this process and its terminal. */
  readonly detached: boolean;
  /** Once aborted, the process cannot be started. */
  readonly signal: AbortSignal;
  /** Told each new pid, and undefined after a stop. */
  readonly record: (pid: number | undefined, previous: number | undefined) => void;
  /** Resolves once a started process is of use. */
  readonly ready?: (process: FleetProcess) => Promise<void>;
}

export interface StartOptions {
  /** Added to the command line for this run. */
  readonly flags?: readonly string[];
  /** Whether to wait until the process is ready. The default is true. */
  readonly wait?: boolean;
}

const STOP_LIMIT_MS = 15_000;
const TAIL_LINES = 20;
/** etcd takes settings from its environment, and a proxy would come between processes on loopback. */
const WITHHELD_VARIABLE = /^ETCD_|_proxy$/i;

/** One of the fleet's processes, through any number of restarts. Every run appends to the same log. */
export class FleetProcess {
  readonly name: string;
  readonly command: readonly string[];
  readonly logFile: string;
  readonly #spec: ProcessSpec;
  #child: ChildProcess | undefined;
  #ending: string | undefined;

  constructor(spec: ProcessSpec) {
    this.name = spec.name;
    this.command = spec.command;
    this.logFile = spec.logFile;
    this.#spec = spec;
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  get running(): boolean {
    return this.#child !== undefined && this.#ending === undefined;
  }

  /** The last run's exit status; null while it runs, or if a signal ended it. */
  get exitCode(): number | null {
    return this.#child?.exitCode ?? null;
  }

  async start({ flags = [], wait = true }: StartOptions = {}): Promise<this> {
    const { command, cwd = "/", detached, signal, record, ready } = this.#spec;
    signal.throwIfAborted();
    if (this.running) throw new Error(`${this.name} is already running`);

    this.#spec.prepare?.();
    const [file, ...args] = command;
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD_VARIABLE.test(name)));
    const log = openSync(this.logFile, "a");
    const child = spawn(file, [...args, ...flags], { cwd, env, detached, stdio: ["ignore", log, log] });
    closeSync(log);
    child.unref();
    child.on("error", (error) => {
      this.#ending = `could not start (${error.message})`;
    });
    child.on("exit", (status, bySignal) => {
      this.#ending = bySignal ? `was ended by ${bySignal}` : `exited with status ${status}`;
    });

    const previous = this.pid;
    this.#child = child;
    this.#ending = undefined;
    record(child.pid, previous);
    if (wait) await ready?.(this);
    return this;
  }

  /** Resolves once the process has gone, to its exit status. One that outstays its signal is killed. */
  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    const deadline = Date.now() + STOP_LIMIT_MS;
    this.kill(signal);
    while (this.running) {
      if (Date.now() > deadline) this.kill("SIGKILL");
      await sleep(10);
    }
    this.#spec.record(undefined, this.pid);
    return this.exitCode;
  }

  /** Stops it and starts it again on the same ports and files. */
  async restart(options: StartOptions & { readonly signal?: NodeJS.Signals } = {}): Promise<this> {
    await this.stop(options.signal);
    return this.start(options);
  }

  /** Sends a signal, such as SIGSTOP, without waiting. */
  kill(signal: NodeJS.Signals): void {
    if (this.pid !== undefined) this.#child?.kill(signal);
  }

  log(): string {
    return readFileSync(this.logFile, "utf8");
  }

  /** Throws, with the end of the log, if the process has ended. */
  assertRunning(): void {
    if (!this.running) throw new Error(`${this.name} ${this.#ending ?? "was never started"}\n${logTail(this.logFile)}`);
  }
}

export function logTail(logFile: string): string {
  const lines = readFileSync(logFile, "utf8").trimEnd().split("\n").slice(-TAIL_LINES);
  return [`--- the end of ${logFile}`, ...lines.map((line) => line.slice(0, 500))].join("\n");
}
