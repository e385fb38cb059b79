import { mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { withLock } from "../bootstrap/lock.mjs";
import { FleetDirectory } from "./directory.ts";
import { runningProcesses, stopFleet } from "./down.ts";
import { FleetProcess, type ProcessSpec } from "./process.ts";
import { waitFor } from "./wait.ts";

export interface SupervisorOptions {
  readonly dir: string;
  /** Leave the processes running when this one exits. By default they end with it. */
  readonly detached?: boolean;
  /** Aborting it makes every start and wait fail. */
  readonly signal?: AbortSignal;
}

type Definition = Pick<ProcessSpec, "name" | "command" | "cwd" | "prepare" | "ready"> &
  Partial<Pick<ProcessSpec, "record">>;

/** Owns a fleet's directory and the processes in it. */
export class Supervisor {
  readonly directory: FleetDirectory;
  readonly #detached: boolean;
  readonly #stopping = new AbortController();
  readonly #signal: AbortSignal;
  readonly #processes: FleetProcess[] = [];

  private constructor({ dir, detached = false, signal }: SupervisorOptions) {
    this.directory = new FleetDirectory(dir);
    this.#detached = detached;
    this.#signal = signal ? AbortSignal.any([signal, this.#stopping.signal]) : this.#stopping.signal;
    if (!detached) process.on("exit", this.#killAll);
  }

  /**
   * Takes over a directory in which no fleet runs. `first` must start a process: from then on the directory
   * is seen to be in use, and until then a lock keeps others out. If it fails, nothing is left running.
   */
  static async open<T>(options: SupervisorOptions, first: (supervisor: Supervisor) => Promise<T>): Promise<T> {
    try {
      mkdirSync(options.dir, { recursive: true });
    } catch (cause) {
      throw new Error(`cannot use ${options.dir} as the fleet's directory`, { cause });
    }
    const directory = new FleetDirectory(options.dir);
    return withLock(join(directory.path, ".lock"), async () => {
      if (runningProcesses(directory).length > 0) {
        throw new Error(
          `a fleet is already running in ${directory.path}; bring it down first, or choose another directory`,
        );
      }
      directory.reset();
      const supervisor = new Supervisor(options);
      return supervisor.stopOnFailure(() => first(supervisor));
    });
  }

  /** A process that is not started yet. Unless it has its own `record`, it is listed among the servers. */
  define(definition: Definition): FleetProcess {
    const { name, command, record } = definition;
    const process = new FleetProcess({
      ...definition,
      record: record ?? ((pid) => this.directory.recordServer(name, basename(command[0]), pid)),
      logFile: this.directory.log(name),
      detached: this.#detached,
      signal: this.#signal,
    });
    this.#processes.push(process);
    return process;
  }

  waitFor<T>(what: string, needs: readonly FleetProcess[], probe: () => Promise<T | false | undefined>): Promise<T> {
    return waitFor(what, probe, { needs, signal: this.#signal });
  }

  assertAllRunning(): void {
    for (const process of this.#processes) process.assertRunning();
  }

  async stopOnFailure<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  /** Ends every process. Starts that are still under way fail rather than leave one behind. */
  async stop(): Promise<void> {
    if (this.#stopping.signal.aborted) return;
    this.#stopping.abort(new Error("the fleet has been stopped"));
    process.off("exit", this.#killAll);
    this.#killAll();
    await stopFleet(this.directory.path);
  }

  readonly #killAll = (): void => {
    for (const process of this.#processes) process.kill("SIGKILL");
  };
}
