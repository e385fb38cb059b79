import { setMaxListeners } from "node:events";
import type { MemberContext } from "../apply/context.ts";
import type { Answerer } from "./calls.ts";
import { dryRun } from "./dry-run.ts";
import { sendLogs } from "./logs.ts";
import { readObject } from "./read.ts";

/** What the member's admin lets the hub see. */
export interface Allowances {
  readonly logs: boolean;
  readonly allowPromote?: boolean;
}

/** Answers the hub's questions about this cluster. None of them changes anything. */
export function answerer(context: MemberContext, allows: Allowances): Answerer {
  return async ({ kind }, send, signal) => {
    setMaxListeners(0, signal);
    const member = { ...context, client: context.client.until(signal) };
    switch (kind?.$case) {
      case "dryRun":
        return send({ kind: { $case: "dryRun", value: await dryRun(member, kind.value) } });
      case "logs":
        if (!allows.logs)
          throw new Error("logs are turned off in this cluster (the agent's --no-logs, or logs.enabled)");
        return sendLogs(member, kind.value, (value) => send({ kind: { $case: "logs", value } }));
      case "read":
        if (!allows.allowPromote) {
          throw new Error("its admin has not switched promotion on (the agent's --allow-promote, or promote.enabled)");
        }
        return send({ kind: { $case: "read", value: await readObject(member, kind.value) } });
      default:
        throw new Error("the agent does not know this call; upgrade it");
    }
  };
}
