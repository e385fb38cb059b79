import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ensurePrograms } from "../../bootstrap/programs.mjs";
import { explain } from "../../bootstrap/progress.mjs";
import { run } from "../provider.ts";
import { BUSYBOX } from "./images.ts";
import { CONTROLLERS, SYSTEM_PATH } from "./sandbox.ts";

const CATALOGUED = [
  "node",
  "etcd",
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "kubelet",
  "kube-proxy",
  "kubectl",
  "coredns",
] as const;
const PACKAGED = ["buildah", "containerd", "ctr", "runc", "ip", "iptables", "nsenter", "unshare"];

export type Programs = Record<(typeof CATALOGUED)[number], string>;

export function nodePrograms(): Promise<Programs> {
  return ensurePrograms(CATALOGUED);
}

export function cniDirectory(): string | undefined {
  return ["/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"].find((dir) => existsSync(join(dir, "bridge")));
}

export async function missing(): Promise<string[]> {
  if (process.platform !== "linux") return ["Linux"];
  const advice: string[] = [];

  const absent = PACKAGED.filter((name) => !SYSTEM_PATH.split(":").some((dir) => existsSync(join(dir, name))));
  if (!existsSync(BUSYBOX)) absent.push("busybox");
  if (cniDirectory() === undefined) absent.push("the CNI plugins");
  if (absent.length > 0) {
    const packages = readFileSync(join(import.meta.dirname, "packages.txt"), "utf8")
      .trim()
      .replaceAll("\n", " ");
    advice.push(`${absent.join(", ")} (on Debian: apt-get install ${packages})`);
  }

  if (!CONTROLLERS.every((name) => existsSync(`/sys/fs/cgroup/${name}/tasks`))) {
    advice.push(`cgroup v1, with these hierarchies in /sys/fs/cgroup: ${CONTROLLERS.join(", ")}`);
  }
  if (!existsSync("/proc/sys/net/bridge")) advice.push("the kernel module br_netfilter (modprobe br_netfilter)");
  if (process.getuid?.() !== 0) advice.push("to be run as root");
  else if (!absent.includes("unshare")) {
    await run(["unshare", "--cgroup", "--mount", "--net", "true"]).catch((error: unknown) => {
      advice.push(`the right to make namespaces (${explain(error)})`);
    });
  }
  return advice;
}
