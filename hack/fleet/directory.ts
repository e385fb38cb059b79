import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { replaceFile } from "../files.ts";

/** The content of pids.json. Outside tools read it, and rewrite it when they restart a process. */
export interface Pids {
  hub: number[];
  agents: Record<string, number>;
}

/** A process that the fleet's files name. It may have ended since, and its pid may be someone else's by now. */
export interface ProcessRecord {
  readonly name: string;
  readonly pid: number;
  /** The file name of its program or bundle. */
  readonly program: string;
}

const PIDS = "pids.json";
/** The other processes: etcd, Kubernetes and the simulators. It also marks the directory as a fleet's. */
const SERVERS = "servers.json";
const OWN_ENTRY = /^(pids\.json|logs|state|(hub|tenant|member\d+)\.kubeconfig)$/;

/** The files of one fleet. Whatever else is in the directory is left alone. */
export class FleetDirectory {
  /** Absolute and free of links, since it is how the fleet's processes are recognised. */
  readonly path: string;

  constructor(path: string) {
    this.path = existsSync(path) ? realpathSync(path) : resolve(path);
  }

  kubeconfig(cluster: string): string {
    return join(this.path, `${cluster}.kubeconfig`);
  }

  log(process: string): string {
    return join(this.path, "logs", `${process}.log`);
  }

  /** A path among the keys, tokens and data that last only while the fleet runs. */
  state(...parts: string[]): string {
    return join(this.path, "state", ...parts);
  }

  writeState(name: string, content: string): string {
    writeFileSync(this.state(name), content, { mode: 0o600 });
    return this.state(name);
  }

  /** Clears away a stopped fleet, and refuses to overwrite what no fleet wrote. */
  reset(): void {
    const entries = readdirSync(this.path).filter((entry) => OWN_ENTRY.test(entry));
    if (entries.length > 0 && !existsSync(join(this.path, SERVERS))) {
      throw new Error(`${this.path} is not a fleet's directory but holds ${entries.join(", ")}; choose another`);
    }
    for (const entry of entries) rmSync(join(this.path, entry), { recursive: true });
    this.#write(SERVERS, []);
    this.#write(PIDS, { hub: [], agents: {} });
    mkdirSync(join(this.path, "logs"));
    mkdirSync(this.state(), { mode: 0o700 });
  }

  /** Forgets the processes and their data. Logs and kubeconfigs stay. */
  retire(): void {
    if (!existsSync(join(this.path, SERVERS))) return;
    this.#write(SERVERS, []);
    this.#write(PIDS, { hub: [], agents: {} });
    rmSync(this.state(), { recursive: true, force: true, maxRetries: 5 });
  }

  updatePids(change: (pids: Pids) => void): void {
    const pids = this.#pids();
    change(pids);
    this.#write(PIDS, pids);
  }

  recordServer(name: string, program: string, pid: number | undefined): void {
    const others = this.#servers().filter((server) => server.name !== name);
    this.#write(SERVERS, pid === undefined ? others : [...others, { name, pid, program }]);
  }

  /** Every process on record, as the files stand now. */
  records(): ProcessRecord[] {
    const { hub, agents } = this.#pids();
    return [
      ...Object.entries(agents).map(([name, pid]) => ({ name: `${name}-agent`, pid, program: "towline-agent" })),
      ...hub.map((pid) => ({ name: "hub", pid, program: "towline-hub" })),
      ...this.#servers(),
    ];
  }

  #pids(): Pids {
    const pids = this.#read<Partial<Pids> | null>(PIDS, {});
    return { ...pids, hub: [pids?.hub ?? []].flat(), agents: pids?.agents ?? {} };
  }

  #servers(): ProcessRecord[] {
    return this.#read(SERVERS, []);
  }

  #read<T>(name: string, absent: T): T {
    const file = join(this.path, name);
    try {
      return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : absent;
    } catch (cause) {
      throw new Error(`cannot read ${file}`, { cause });
    }
  }

  #write(name: string, value: unknown): void {
    replaceFile(join(this.path, name), `${JSON.stringify(value, null, 2)}\n`);
  }
}
