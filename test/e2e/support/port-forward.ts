import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Runner } from "./client.ts";
import { HUB } from "./releases.ts";
import type { Cluster } from "./stage.ts";

/**
 * Reaches the bundled API server as the chart's notes say: with the admin Secret, through a port-forward.
 * Each command gets its own, since one ends with its pod, and also when any of its connections is reset.
 */
export function bundledRunner(host: Cluster, scratchDir: string): Runner {
  return async (command, input) => {
    // Read each time, since a hub that is installed afresh has another.
    const admin = atob((await host.get("secret", `${HUB.namespace}/${HUB.name}-admin`)).data.kubeconfig);
    const forward = ["port-forward", `--namespace=${HUB.namespace}`, `service/${HUB.name}-apiserver`, ":6443"];
    const [file, ...args] = host.node.beside(["kubectl", `--kubeconfig=${host.node.kubeconfig}`, ...forward]);
    // A process group of its own, because a provider's wrapper may not pass a signal on.
    const child = spawn(file, args, { detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const ended = Promise.all([text(child.stderr), once(child, "exit")]);
    try {
      const [said] = await Promise.race([once(child.stdout, "data"), ended]);
      const address = /Forwarding from (127\.0\.0\.1:\d+)/.exec(said)?.[1];
      if (address === undefined) throw new Error(`cannot forward a port to the hub's API server: ${said}`);
      const kubeconfig = join(scratchDir, `hub-${child.pid}.kubeconfig`);
      writeFileSync(kubeconfig, admin.replace("127.0.0.1:6443", address), { mode: 0o600 });
      return await host.run(["env", `KUBECONFIG=${kubeconfig}`, ...command], input);
    } finally {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid);
      await ended;
    }
  };
}
