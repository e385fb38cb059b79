import { cpSync, existsSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { outputOf } from "../../hack/bootstrap/child.mjs";
import type { ControlPlane } from "../../hack/fleet/control-plane.ts";

/** The steps of docs/how-to/back-up.md, for a fleet whose hub has an etcd of its own. */

function toolOf({ programs }: ControlPlane, ...names: string[]) {
  return names.map((name) => join(dirname(realpathSync(programs.etcd)), name)).find(existsSync);
}

/** Where etcd was installed without its tools, this copies its volume instead. */
export async function saveSnapshot(plane: ControlPlane, file: string) {
  const { url, dataDir, process } = plane.hubEtcd;
  const etcdctl = toolOf(plane, "etcdctl");
  const cwd = plane.supervisor.directory.state();
  if (etcdctl) return void (await outputOf(etcdctl, ["--endpoints", url, "snapshot", "save", file], { cwd }));
  process.kill("SIGSTOP");
  cpSync(dataDir, file, { recursive: true });
  process.kill("SIGCONT");
}

/** Without a file, the hub's API server comes back empty. Towline's hub is neither stopped nor started. */
export async function restoreSnapshot(plane: ControlPlane, file?: string) {
  const { dataDir, identityFlags, process } = plane.hubEtcd;
  await plane.hub.apiServer.stop("SIGKILL");
  await process.stop("SIGKILL");
  rmSync(dataDir, { recursive: true });
  const tool = toolOf(plane, "etcdutl", "etcdctl");
  if (file && tool) await outputOf(tool, ["snapshot", "restore", file, ...identityFlags]);
  else if (file) cpSync(file, dataDir, { recursive: true });
  await process.start();
  await plane.hub.apiServer.start();
}
