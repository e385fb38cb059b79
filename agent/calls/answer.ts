import { setMaxListeners } from "node:events";
import type { MemberContext } from "../apply/context.ts";
import type { Answerer } from "./calls.ts";
import { dryRun } from "./dry-run.ts";
import { sendLogs } from "./logs.ts";

/** Answers the hub's questions about this cluster. None of them changes anything. */
export function answerer(context: MemberContext, allows: { readonly logs: boolean }): Answerer {
  return async ({ kind }, send, signal) => {
    setMaxListeners(0, signal);
    const member = { ...context, client: context.client.until(signal) };
    if (kind?.$case === "dryRun") return send({ kind: { $case: "dryRun", value: await dryRun(member, kind.value) } });
    if (kind?.$case !== "logs") throw new Error("the agent does not know this call; upgrade it");
    if (!allows.logs) throw new Error("logs are turned off in this cluster (the agent's --no-logs, or logs.enabled)");
    return sendLogs(member, kind.value, (value) => send({ kind: { $case: "logs", value } }));
  };
}
