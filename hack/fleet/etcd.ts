import { toFlags } from "./command-lines.ts";
import { reserveAddress } from "./ports.ts";
import type { FleetProcess } from "./process.ts";
import type { Supervisor } from "./supervisor.ts";
import { answersOk } from "./wait.ts";

export interface Etcd {
  readonly url: string;
  readonly process: FleetProcess;
}

/** Starts the one etcd that all of a fleet's API servers share, and waits until it is healthy. */
export async function startEtcd(supervisor: Supervisor, program: string, fsync: boolean): Promise<Etcd> {
  const url = `http://${await reserveAddress()}`;
  const peerUrl = `http://${await reserveAddress()}`;
  const flags = toFlags({
    name: "fleet",
    "data-dir": supervisor.directory.state("etcd"),
    "listen-client-urls": url,
    "advertise-client-urls": url,
    "listen-peer-urls": peerUrl,
    "initial-advertise-peer-urls": peerUrl,
    "initial-cluster": `fleet=${peerUrl}`,
    logger: "zap",
    "log-level": "warn",
    "unsafe-no-fsync": !fsync,
  });
  const process = supervisor.define({
    name: "etcd",
    command: [program, ...flags],
    async ready(etcd) {
      await supervisor.waitFor("etcd to be healthy", [etcd], () => answersOk(`${url}/health`));
    },
  });
  return { url, process: await process.start() };
}
