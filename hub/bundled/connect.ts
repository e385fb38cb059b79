import type { KubeClient } from "../../kube/client.ts";
import { messageOf } from "../../kube/errors.ts";
import type { Logger } from "../../kube/program/log.ts";
import { connect, type KubeFlags } from "../../kube/program/run.ts";
import { pause } from "../../kube/timing.ts";

const PATIENCE_MS = 5 * 60_000;

/** The bundled API server starts at the same time as the hub. Waiting for it is quicker than a crash loop. */
export async function connectWhenUp(flags: KubeFlags, log: Logger, signal: AbortSignal): Promise<KubeClient> {
  const deadline = Date.now() + PATIENCE_MS;
  for (let logged = ""; ; await pause(1_000, signal)) {
    signal.throwIfAborted();
    try {
      return await connect(flags, "towline-hub");
    } catch (error) {
      if (Date.now() > deadline) throw error;
      if (logged !== messageOf(error)) log.info({ error: messageOf(error) }, "waiting for the API server");
      logged = messageOf(error);
    }
  }
}
