import { PassThrough } from "node:stream";
import { describe, expect, test } from "vitest";
import type { Json } from "../../../../test/support/server.ts";
import { digestsOf } from "./digests.ts";
import { LogLines, MAX_BATCH_LINES, MAX_LINE_BYTES } from "./log-lines.ts";
import { EVENT_ROWS, MAX_ROWS, MemberRows, POD_ROWS } from "./member-rows.ts";

const NOTHING = { cluster: "", first: false, synced: false, error: "", objectsJson: [], deletedJson: [], watched: [] };
const snapshot = (cluster: string, ...objects: Json[]): Json => ({
  ...NOTHING,
  cluster,
  first: true,
  synced: true,
  objectsJson: objects.map((each) => JSON.stringify(each)),
});
const pod = (name: string, ready = "True"): Json => ({
  metadata: { name, uid: name, resourceVersion: ready },
  spec: { containers: [{ name: "app", env: [{ name: "KEY", value: "sesame" }] }], initContainers: [{ name: "init" }] },
  status: { phase: "Running", conditions: [{ type: "Ready", status: ready }] },
});
const logged = (name: string, ...lines: string[]): Json => ({
  cluster: "east",
  pod: name,
  error: "",
  lines: lines.map((line) => Buffer.from(line)),
});

describe("pods and events", () => {
  test("a cluster is awaited, answers, fails, recovers and leaves", () => {
    const pods = new MemberRows(POD_ROWS);
    const given = (response: Json) => {
      pods.add({ ...NOTHING, ...response });
      const { rows, awaited, failures } = pods.take();
      return [rows.map(({ name }) => name).join(), awaited.join(), failures.map(({ error }) => error).join()];
    };
    expect(given({ watched: ["east", "west"] })).toEqual(["", "east,west", ""]);
    expect(given(snapshot("east", pod("a"), pod("b", "False")))).toEqual(["b,a", "west", ""]);
    expect(given({ cluster: "east", error: "not connected" })).toEqual(["b,a", "west", "not connected"]);
    expect(given(snapshot("east", pod("a")))).toEqual(["a", "west", ""]);
    expect(given({ watched: ["west"] })).toEqual(["", "west", ""]);
  });

  test("a pod's row names its containers, and holds nothing else of its spec", () => {
    const row = POD_ROWS.rowOf({ cluster: "east", object: pod("a") });
    expect(row.containers).toEqual(["app", "init"]);
    expect(JSON.stringify(row)).not.toContain("sesame");
  });

  test("of too many events, the newest are kept", () => {
    const events = new MemberRows(EVENT_ROWS);
    const event = (at: number): Json => ({
      metadata: { name: `e${at}`, uid: `e${at}`, resourceVersion: "1" },
      lastTimestamp: new Date(at * 1000).toISOString(),
      message: `number\n${at}\u202e`,
    });
    events.add(snapshot("east", ...Array.from({ length: MAX_ROWS + 1 }, (_, at) => event(at))));
    const { rows, total } = events.take();
    expect([rows.length, total, rows[0].message]).toEqual([MAX_ROWS, MAX_ROWS + 1, `number ${MAX_ROWS}\uFFFD`]);
  });
});

describe("logs", () => {
  test("lines are plain text of a bounded length", () => {
    const logs = new LogLines();
    logs.add(logged("a", "\u001b[31mred\u001b[0m\tbell\u0007\r", "x".repeat(MAX_LINE_BYTES + 1)));
    expect(logs.take().lines.map(({ text }) => text)).toEqual(["red\tbell\uFFFD", `${"x".repeat(MAX_LINE_BYTES)}…`]);
  });

  test("one pod's log has its cluster's failure too", () => {
    const logs = new LogLines("a");
    for (const each of [logged("a", "mine"), logged("b", "theirs"), { ...logged(""), error: "lost" }]) logs.add(each);
    expect(logs.take().lines).toMatchObject([{ text: "mine" }, { text: "lost", isError: true }]);
  });

  test.each([
    { width: 1, kept: MAX_BATCH_LINES },
    { width: 4_096, kept: 128 },
  ])("a flood of lines of $width bytes is cut to its last $kept, and the rest are counted", ({ width, kept }) => {
    const logs = new LogLines();
    logs.add(logged("a", ...Array(2_999).fill("a".repeat(width)), "z".repeat(width)));
    const { lines, skipped } = logs.take();
    expect([lines.length, skipped, lines.at(-1).text[0]]).toEqual([kept, 3_000 - kept, "z"]);
    expect(logs.take()).toEqual({ lines: [], skipped: 0 });
  });
});

describe("digests", () => {
  const { signal } = new AbortController();
  const collector = () => {
    const seen: number[] = [];
    return { add: (each: number) => void seen.push(each), take: () => seen.splice(0) };
  };

  test("a burst is gathered, and a failure comes after all that went before it", async () => {
    async function* burst() {
      for (let at = 0; at < 100; at++) yield at;
      throw new Error("lost");
    }
    const batches: number[][] = [];
    const read = async () => {
      for await (const batch of digestsOf(burst, collector(), signal)) batches.push(batch);
    };
    await expect(read()).rejects.toThrow("lost");
    expect([batches.length, batches.flat().length]).toEqual([2, 100]);
  });

  test("leaving the loop cancels the call", async () => {
    const source = new PassThrough({ objectMode: true });
    source.write(1);
    let callSignal: AbortSignal | undefined;
    const open = (own: AbortSignal) => {
      callSignal = own;
      return source;
    };
    for await (const batch of digestsOf(open, collector(), signal)) if (batch.length > 0) break;
    expect(callSignal?.aborted).toBe(true);
  });
});
