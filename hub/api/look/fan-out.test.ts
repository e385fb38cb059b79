import { status } from "@grpc/grpc-js";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { pause } from "../../../kube/meta/timing.ts";
import type { LookResponse } from "../../../proto/towline/v1/inspect.ts";
import { LookQuestion } from "../../../proto/towline/v1/look.ts";
import { Refusal } from "../../server/handlers.ts";
import { LOOK_TURN_MS } from "../../timings.ts";
import { type Asker, askAll, MAX_TURNS, NOTHING } from "./fan-out.ts";

type Agent = (signal: AbortSignal) => AsyncGenerator<object>;

const NEVER = new AbortController().signal;
const TIMEOUT_MS = 10_000;
const whole = { ...NOTHING, first: true, synced: true };

const answering: Agent = async function* (signal) {
  await pause(20, signal);
  yield whole;
};
const trickling = (gapMs: number): Agent =>
  async function* (signal) {
    for (;;) {
      await pause(gapMs, signal);
      signal.throwIfAborted();
      yield NOTHING;
    }
  };
const silent = trickling(1e9);

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

/** Asks each agent, in virtual time, and says how each ended and when. */
async function run(agents: readonly Agent[], readMs = 0) {
  const ends = new Map<string, { error: string; atMs: number }>();
  const open = { now: 0, most: 0 };
  const startMs = performance.now();
  async function* ask(cluster: string, _kind: string, _question: unknown, signal: AbortSignal) {
    open.most = Math.max(open.most, ++open.now);
    try {
      yield* (agents[Number(cluster)] as Agent)(signal);
    } finally {
      open.now--;
    }
  }
  const send = async ({ cluster, error, synced }: LookResponse) => {
    if (readMs) await pause(readMs, NEVER);
    if (error || synced) ends.set(cluster, { error, atMs: performance.now() - startMs });
  };
  const look = { label: "pods", watch: false, timeoutMs: TIMEOUT_MS };
  const question = LookQuestion.decode(Buffer.alloc(0));
  const questions = new Map(agents.map((_, at) => [String(at), question]));
  await Promise.all([
    askAll({ agents: { ask }, look, send, signal: NEVER } as Asker, questions),
    vi.runAllTimersAsync(),
  ]);
  return { ends: agents.map((_, at) => ends.get(String(at))), open };
}

test.each([
  { name: "a quick reader", readMs: 0 },
  { name: "a reader slower than the timeout", readMs: 2 * TIMEOUT_MS },
])("1,000 clusters are asked a few at a time for $name, and none times out", async ({ readMs }) => {
  const { ends, open } = await run(Array(1_000).fill(answering), readMs);
  expect(ends.map((end) => end?.error)).toEqual(Array(1_000).fill(""));
  expect(open).toEqual({ now: 0, most: MAX_TURNS });
});

test("the waits for 999 silent clusters do not add up", async () => {
  const { ends, open } = await run([...Array(999).fill(silent), answering]);
  const turnsMs = Math.ceil(1_000 / MAX_TURNS) * LOOK_TURN_MS;
  expect(ends.at(-1)).toEqual({ error: "", atMs: expect.toSatisfy((ms) => ms <= turnsMs) });
  expect(Math.max(...ends.map((end) => end?.atMs ?? Number.NaN))).toBeLessThanOrEqual(turnsMs + TIMEOUT_MS);
  expect(open.now).toBe(0);
});

test.each<[string, Agent, string, number]>([
  ["is silent", silent, "no complete answer within 10 s", TIMEOUT_MS],
  ["trickles for ever", trickling(3_000), "no complete answer within 10 s", TIMEOUT_MS],
  ["ends before its snapshot does", async function* () {}, "the agent ended the call early", 0],
  [
    "refuses",
    async function* () {
      yield NOTHING;
      throw new Refusal(status.UNAVAILABLE, "no");
    },
    "no",
    0,
  ],
])("a cluster that %s fails alone", async (_name, agent, error, atMs) => {
  expect((await run([agent, answering])).ends).toEqual([
    { error, atMs },
    { error: "", atMs: 20 },
  ]);
});
