import { CATALOGUE } from "../bootstrap/catalogue.mjs";
import { inRange, versionOf } from "../bootstrap/versions.mjs";
import { toFlags } from "./command-lines.ts";
import { reserveAddress } from "./ports.ts";
import type { FleetProcess } from "./process.ts";
import type { Supervisor } from "./supervisor.ts";
import { answersOk } from "./wait.ts";

export interface Etcd {
  readonly url: string;
  readonly process: FleetProcess;
  /** Where its data lies and who it is, as both etcd and `etcdctl snapshot restore` take them. */
  readonly identityFlags: readonly string[];
  readonly dataDir: string;
}

/** An API server cannot ask these whether its caches are up to date, so they have to tell it unasked. */
const UNASKED = [
  { from: "3.4.0", below: "3.4.31" },
  { from: "3.5.0", below: "3.5.13" },
];

/** Starts an etcd, which several API servers may share, and waits until it is healthy. */
export async function startEtcd(supervisor: Supervisor, program: string, fsync: boolean, name = "etcd"): Promise<Etcd> {
  const url = `http://${await reserveAddress()}`;
  const peerUrl = `http://${await reserveAddress()}`;
  const dataDir = supervisor.directory.state(name);
  const identityFlags = toFlags({
    name: "fleet",
    "data-dir": dataDir,
    "initial-advertise-peer-urls": peerUrl,
    "initial-cluster": `fleet=${peerUrl}`,
  });
  const version = await versionOf(program, CATALOGUE.etcd);
  const flags = toFlags({
    "listen-client-urls": url,
    "advertise-client-urls": url,
    "listen-peer-urls": peerUrl,
    logger: "zap",
    "log-level": "warn",
    "unsafe-no-fsync": !fsync,
    ...(UNASKED.some((range) => inRange(version, range)) && { "experimental-watch-progress-notify-interval": "1s" }),
  });
  const process = supervisor.define({
    name,
    command: [program, ...identityFlags, ...flags],
    async ready(etcd) {
      await supervisor.waitFor(`${name} to be healthy`, [etcd], () => answersOk(`${url}/health`));
    },
  });
  return { url, dataDir, identityFlags, process: await process.start() };
}
