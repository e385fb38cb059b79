import { rmSync } from "node:fs";
import { CATALOGUE } from "../bootstrap/catalogue.mjs";
import { inRange, versionOf } from "../bootstrap/versions.mjs";
import { toFlags } from "./command-lines.ts";
import { reserveAddress } from "./ports.ts";
import type { FleetProcess } from "./process.ts";
import type { Supervisor } from "./supervisor.ts";
import { answersOk } from "./wait.ts";

export interface Etcd {
  /** Names a socket in the fleet's state folder, so a client has to run there. */
  readonly url: string;
  /** The same socket, as a path. */
  readonly socket: string;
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

/**
 * Starts an etcd, which several API servers may share, and waits until it is healthy.
 *
 * It asks for no credentials, so it listens on sockets in the state folder, which only its owner can enter. Their names
 * are relative, since a socket's path may have only about 100 bytes, and etcd 3.4 wants them to look like host:port.
 */
export async function startEtcd(supervisor: Supervisor, program: string, fsync: boolean, name = "etcd"): Promise<Etcd> {
  const [socket, peerSocket] = [`${name}-client:0`, `${name}-peer:0`];
  const url = `unix://${socket}`;
  const peerUrl = `unix://${peerSocket}`;
  // This serves only /health and /metrics.
  const probeUrl = `http://${await reserveAddress()}`;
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
    "listen-metrics-urls": probeUrl,
    logger: "zap",
    "log-level": "warn",
    "unsafe-no-fsync": !fsync,
    ...(UNASKED.some((range) => inRange(version, range)) && { "experimental-watch-progress-notify-interval": "1s" }),
  });
  const process = supervisor.define({
    name,
    command: [program, ...identityFlags, ...flags],
    cwd: supervisor.directory.state(),
    prepare() {
      // An etcd that was killed leaves them behind, and the next could not listen.
      for (const each of [socket, peerSocket]) rmSync(supervisor.directory.state(each), { force: true });
    },
    async ready(etcd) {
      await supervisor.waitFor(`${name} to be healthy`, [etcd], () => answersOk(`${probeUrl}/health`));
    },
  });
  return { url, socket: supervisor.directory.state(socket), dataDir, identityFlags, process: await process.start() };
}
