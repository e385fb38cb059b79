/** This folder answers the hub's calls into the cluster, with a file for each call. Only proxy.ts can change anything. */

import { setMaxListeners } from "node:events";
import type { CallKind, CallValue } from "../../kube/api/calls.ts";
import type { Answer, Question } from "../../proto/towline/v1/agent.ts";
import type { MemberContext } from "../apply/context.ts";
import type { NodeInventory } from "../observe/nodes/inventory.ts";
import type { StoredWork } from "../store/record.ts";
import type { Answerer } from "./calls.ts";
import { checkup } from "./checkup.ts";
import { dryRun } from "./dry-run.ts";
import { fit } from "./fit.ts";
import { measureLoad } from "./load/load.ts";
import { sendLogs } from "./logs.ts";
import { sendSnapshot } from "./look/snapshot.ts";
import { sendChanges } from "./look/watch.ts";
import { sendOrphans } from "./orphans.ts";
import { readObject } from "./read.ts";

/** What a handler works with. Its client ends with the call. */
export interface CallContext extends MemberContext {
  /** What the member's admin lets the hub see. */
  readonly allows: {
    readonly logs: boolean;
    readonly inspect: boolean;
    readonly allowPromote?: boolean;
    readonly workloadMetrics?: boolean;
  };
  readonly inventory?: Pick<NodeInventory, "occupancy">;
  /** The Works that the agent holds and the hub does not know. */
  listOrphans(): StoredWork[];
}

/** It returns its one answer, or sends any number. The message of what it throws goes to whoever asked. */
type Handler<Kind extends CallKind> = (
  context: CallContext,
  question: CallValue<Question, Kind>,
  send: (answer: CallValue<Answer, Kind>) => Promise<void>,
) => Promise<CallValue<Answer, Kind>> | Promise<void>;

const HANDLERS: { readonly [Kind in CallKind]: Handler<Kind> } = {
  dryRun,
  fit,
  logs: sendLogs,
  look: sendSnapshot,
  watch: sendChanges,
  load: measureLoad,
  orphans: sendOrphans,
  read: readObject,
  checkup,
};

export function answerer(
  member: MemberContext & Pick<CallContext, "inventory">,
  allows: CallContext["allows"],
): Answerer {
  return async ({ kind }, send, signal, listOrphans) => {
    if (!kind) throw new Error("the agent does not know this call; upgrade it");
    setMaxListeners(0, signal);
    const context = { ...member, client: member.client.until(signal), allows, listOrphans };
    const sendValue = (value: unknown): Promise<void> => send({ kind: { $case: kind.$case, value } } as Answer);
    const answer = await (HANDLERS[kind.$case] as Handler<CallKind>)(context, kind.value, sendValue);
    if (answer) await sendValue(answer);
  };
}
