import { MAX_LOG_BYTES } from "../../kube/api/calls.ts";
import { PODS } from "../../kube/client/builtin.ts";
import { objectPath } from "../../kube/client/resources.ts";
import { messageOf, truncate } from "../../kube/meta/errors.ts";
import { compareText, keyOf } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { LogsAnswer, LogsQuestion } from "../../proto/towline/v1/agent.ts";
import type { MemberContext } from "../apply/context.ts";
import { LOG_FOLLOW_POLL_MS } from "../timings.ts";
import type { CallContext } from "./answer.ts";
import {
  askedWorkloads,
  deliveredWorkload,
  descentFrom,
  likelyPods,
  NotDelivered,
  type PodLog,
  toPodLog,
} from "./pods.ts";

type Send = (answer: LogsAnswer) => Promise<void>;

interface Call {
  readonly member: MemberContext;
  readonly question: LogsQuestion;
  readonly pods: Pick<Informer<never, PodLog>, "list">;
  readonly send: Send;
  /** The pods that are being followed, also for the other workloads of a Bundle. */
  readonly reading: Set<string>;
}

const MAX_FOLLOWED_PODS = 20;
/** Each takes a watch of its pods. */
const MAX_FOLLOWED_WORKLOADS = 20;

const FEED = Buffer.from("\n");

/** The last place at or before `index` where a UTF-8 character starts. */
function characterStart(bytes: Buffer, index: number): number {
  const back = [0, 1, 2, 3].find((count) => ((bytes[index - count] ?? 0) & 0xc0) !== 0x80) ?? 0;
  return index - back;
}

/** Regroups bytes into pieces of whole lines, each at most `limit` long. A longer line is broken into several. */
export async function* wholeLines(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  limit: number = MAX_LOG_BYTES,
): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of chunks) {
    rest = Buffer.concat([rest, chunk]);
    for (;;) {
      const whole = rest.subarray(0, limit).lastIndexOf(FEED) + 1;
      if (whole === 0 && rest.length < limit) break;
      const end = whole || characterStart(rest, limit - 1);
      yield whole ? rest.subarray(0, end) : Buffer.concat([rest.subarray(0, end), FEED]);
      rest = rest.subarray(end);
    }
  }
  if (rest.length > 0) yield Buffer.concat([rest, FEED]);
}

function byName({ pods }: Call): PodLog[] {
  return pods.list().sort((a, b) => compareText(a.metadata.name, b.metadata.name));
}

function complain({ send }: Call, { metadata, container }: PodLog, why: string): Promise<void> {
  return send({ pod: metadata.name, container, text: Buffer.alloc(0), error: truncate(why, 1_000) });
}

/** One pod's failure is an answer like any other. This rejects only once the call has ended. */
async function readPod(call: Call, pod: PodLog, fromStart: boolean): Promise<void> {
  const { follow, tailLines, sinceSeconds } = call.question;
  const { metadata, container } = pod;
  if (pod.run === undefined) return complain(call, pod, pod.problem);
  try {
    const body = await call.member.client.stream({
      method: "GET",
      path: objectPath(PODS, metadata, "log"),
      query: { container, follow, ...(!fromStart && { tailLines, sinceSeconds }) },
      accept: "application/json, */*",
    });
    for await (const text of wholeLines(body)) await call.send({ pod: metadata.name, container, text, error: "" });
  } catch (error) {
    await complain(call, pod, `cannot read its log: ${messageOf(error)}`);
  }
}

/** Resolves with the number of pods. */
async function readEach(call: Call): Promise<number> {
  const descends = descentFrom(call.member, deliveredWorkload(call.member, call.question));
  let count = 0;
  for (const pod of byName(call)) {
    if (!(await descends(pod))) continue;
    count++;
    await readPod(call, pod, false);
  }
  return count;
}

/** What decides whether a pod has a log that we have yet to look at. */
function stateOf({ metadata, controller, run }: PodLog): string {
  return [metadata.uid, controller?.uid, run].join();
}

async function follow(call: Call, isNew: boolean): Promise<void> {
  const { member, question, reading } = call;
  const { signal } = member.client;
  // `--tail` and `--since` are for what ran before the call. A later run is read whole.
  const earlier = new Set(isNew ? [] : call.pods.list().map(stateOf));
  let handled = new Set<string>();
  let isCrowded = false;
  for (; !signal.aborted; await pause(LOG_FOLLOW_POLL_MS, signal)) {
    const workload = deliveredWorkload(member, question);
    const descends = descentFrom(member, workload);
    const pods = byName(call);
    // An object that was made again has another UID, which its pods may show before the Work records it.
    const markOf = (pod: PodLog): string => `${workload.uid},${stateOf(pod)}`;
    handled = handled.intersection(new Set(pods.map(markOf)));
    for (const pod of pods) {
      const key = keyOf(pod.metadata);
      if (handled.has(markOf(pod)) || reading.has(key) || (pod.run === undefined && pod.isAwaited)) continue;
      if (reading.size >= MAX_FOLLOWED_PODS && isCrowded) break;
      if (await descends(pod)) {
        if (reading.size >= MAX_FOLLOWED_PODS) {
          isCrowded = true;
          await complain(call, pod, `it waits, with any others: ${MAX_FOLLOWED_PODS} pods are followed at once`);
          break;
        }
        const done = (): boolean => reading.delete(key);
        reading.add(key);
        readPod(call, pod, !earlier.has(stateOf(pod))).then(done, done);
      }
      handled.add(markOf(pod));
    }
  }
}

async function open(member: MemberContext, question: LogsQuestion, send: Send, reading: Set<string>): Promise<Call> {
  const workload = deliveredWorkload(member, question);
  const pods = new Informer(member.client, PODS, {
    log: member.log,
    namespace: workload.namespace,
    ...(await likelyPods(member, workload)),
    transform: (pod) => toPodLog(pod, question.container),
  });
  await pods.requireSynced();
  return { member, question, pods, send, reading };
}

/** Runs `use` with a client that ends with it, and so do the watches that it starts. */
async function within<T>(member: MemberContext, use: (member: MemberContext) => Promise<T>): Promise<T> {
  const done = new AbortController();
  try {
    return await use({ ...member, client: member.client.until(done.signal) });
  } finally {
    done.abort();
  }
}

/** Follows each of a Bundle's workloads, also those that come later, as a hook's Job does. */
async function followAll(member: MemberContext, question: LogsQuestion, send: Send): Promise<void> {
  const { signal } = member.client;
  const [followed, reading] = [new Set<string>(), new Set<string>()];
  const earlier = new Set(askedWorkloads(member, question));
  let failure: unknown;
  for (; !signal.aborted; await pause(LOG_FOLLOW_POLL_MS, signal)) {
    if (failure) throw failure;
    const asked = askedWorkloads(member, question);
    if (asked.length > MAX_FOLLOWED_WORKLOADS) {
      throw new Error(
        `it has ${asked.length} workloads, and at most ${MAX_FOLLOWED_WORKLOADS} can be followed; name one`,
      );
    }
    for (const identity of asked.filter((each) => !followed.has(each))) {
      followed.add(identity);
      const isNew = !earlier.delete(identity);
      within(member, async (own) => follow(await open(own, { ...question, identity }, send, reading), isNew))
        .catch((error: unknown) => {
          if (!(error instanceof NotDelivered)) failure = error;
        })
        .finally(() => followed.delete(identity));
    }
  }
}

/** Sends the logs of a delivered workload's pods, or of a whole Bundle's. Whatever it starts ends with the call. */
export async function sendLogs(member: CallContext, question: LogsQuestion, send: Send): Promise<void> {
  if (!member.allows.logs)
    throw new Error("logs are turned off in this cluster (the agent's --no-logs, or logs.enabled)");
  if (question.follow) {
    return question.identity
      ? follow(await open(member, question, send, new Set()), false)
      : followAll(member, question, send);
  }
  const identities = question.identity ? [question.identity] : askedWorkloads(member, question);
  if (identities.length === 0 && question.only) throw new Error(`it has no workload ${question.only} in this cluster`);
  let count = 0;
  for (const identity of identities) {
    count += await within(member, async (own) => readEach(await open(own, { ...question, identity }, send, new Set())));
  }
  if (count === 0) throw new Error("it has no pods in this cluster");
}
