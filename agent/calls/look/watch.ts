import type { Selection, WatchEvent } from "../../../kube/client/client.ts";
import { hasStatus } from "../../../kube/meta/errors.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { pause, unlessAborted } from "../../../kube/meta/timing.ts";
import type { LookQuestion } from "../../../proto/towline/v1/look.ts";
import { DELIVERED_POLL_MS } from "../../timings.ts";
import type { CallContext } from "../answer.ts";
import type { Send } from "./answers.ts";
import { deliveredIn } from "./lineage.ts";
import { listEach, type Pass, startPass } from "./snapshot.ts";

const WATCH_SECONDS = 60;
/** With more changes than this waiting for a slow reader, they are dropped for a new snapshot. */
const MAX_WAITING = 1_000;

const uidOf = ({ metadata }: Manifest): string => metadata.uid ?? "";

/** Sends a snapshot and the changes after it. It resolves once only a new snapshot can be right. */
async function followPass(pass: Pass, question: LookQuestion, outdated: AbortController): Promise<void> {
  const { member, answers } = pass;
  const client = member.client.until(outdated.signal);
  const sent = new Set<string>();
  const versions = await listEach(pass, (object) => sent.add(uidOf(object)) && answers.add(object));
  await answers.endSnapshot();

  /** The latest change of each object. */
  const waiting = new Map<string, WatchEvent<Manifest>>();
  let arrived = Promise.withResolvers<void>();
  const watch = async ([selection, listed]: [Selection, string]): Promise<void> => {
    for (let resourceVersion = listed; !client.signal.aborted; await pause(DELIVERED_POLL_MS, client.signal)) {
      await client.watch(pass.resource, { ...selection, resourceVersion, timeoutSeconds: WATCH_SECONDS }, (event) => {
        resourceVersion = event.object.metadata.resourceVersion ?? resourceVersion;
        if (event.type !== "BOOKMARK") waiting.set(uidOf(event.object), event);
        if (waiting.size > MAX_WAITING) outdated.abort();
        arrived.resolve();
      });
    }
  };
  const forward = async (): Promise<void> => {
    for (;;) {
      await unlessAborted(arrived.promise, client.signal);
      arrived = Promise.withResolvers();
      const changes = [...waiting.values()];
      waiting.clear();
      const kept = new Set(await pass.keep(changes.flatMap(({ type, object }) => (type === "DELETED" ? [] : object))));
      for (const { object } of changes) {
        if (kept.has(object)) await answers.add(object).then(() => sent.add(uidOf(object)));
        else if (sent.delete(uidOf(object))) await answers.add(object, "deletedJson");
      }
      await answers.flush();
    }
  };
  // A new workload's pods can appear before its Work records the UID that they lead to.
  const checkDelivered = async (): Promise<void> => {
    while (!client.signal.aborted) {
      await pause(DELIVERED_POLL_MS, client.signal);
      const now = deliveredIn(member.store.list(), question);
      if (now.size !== pass.delivered.size || now.keys().some((uid) => !pass.delivered.has(uid))) return;
    }
  };

  const tasks = [...[...versions].map(watch), forward(), checkDelivered()];
  try {
    await Promise.race(tasks);
  } catch (error) {
    if (!outdated.signal.aborted && !hasStatus(error, 410)) throw error;
  } finally {
    outdated.abort();
    // No answer of this pass may follow the next one's first.
    await Promise.allSettled(tasks);
  }
}

/** Follows pods or events until the call ends. Of each object that it has sent, it keeps only the UID. */
export async function sendChanges(member: CallContext, question: LookQuestion, send: Send): Promise<void> {
  while (!member.client.signal.aborted) {
    await followPass(startPass(member, question, send), question, new AbortController());
  }
}
