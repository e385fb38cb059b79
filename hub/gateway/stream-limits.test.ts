import { PassThrough } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { instanceOf, LIMITS, StreamLimits, withinLimits } from "./stream-limits.ts";

const request = ($case, value) => ({ message: { $case, value } });
const nested = (levels) => Buffer.from("[".repeat(levels) + "]".repeat(levels));
const deep = nested(LIMITS.nesting + 1);
const long = "x".repeat(LIMITS.nameLength + 1);

test.each([
  ["cluster", { factsJson: Buffer.alloc(LIMITS.factsBytes + 1), orphans: [] }, "facts may take at most 1048576 bytes"],
  ["cluster", { factsJson: deep, orphans: [] }, "at most 200 levels"],
  ["cluster", { factsJson: nested(1), orphans: [long] }, "at most 253 characters"],
  ["digest", { entries: [{ name: "web", uid: "", hash: long }] }, "at most 253 characters"],
  ["export", { portsJson: nested(1), slices: [{ bodyJson: deep }] }, "at most 200 levels"],
])("a refusal names the limit (%#)", (kind, value, limit) => {
  expect(() => withinLimits(request(kind, value))).toThrow(limit);
});

test("a deep status or answer fails alone, and one at the limit passes", () => {
  const fits = request("status", { name: "web", statusJson: nested(LIMITS.nesting) });
  expect(withinLimits(fits)).toBe(fits);
  expect(String(withinLimits(request("status", { statusJson: deep })).message.value.statusJson)).toContain(
    "200 levels",
  );
  const answer = { kind: { $case: "dryRun", value: { afterJson: String(deep) } } };
  expect(withinLimits(request("reply", { id: 3, answer }))).toEqual(
    request("reply", { id: 3, error: expect.stringContaining("200 levels") }),
  );
});

test("an instance is a short word", () => {
  expect(instanceOf(["pod-1.0a"])).toBe("pod-1.0a");
  for (const bad of [undefined, "", "a b", "x".repeat(129)]) expect(() => instanceOf([bad])).toThrow("at most 128");
});

test("a flood is read more slowly, and in full", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const [call, receive, end] = [new PassThrough({ objectMode: true }), vi.fn(), vi.fn()];
  new StreamLimits().read(call, { unpack: (whole) => whole, receive, end, signal: new AbortController().signal });
  const { burst, perSecond } = LIMITS.messages;
  for (let count = 0; count < burst + 100; count++) call.write(request("removed", { name: "web", uid: "u" }));
  await new Promise(setImmediate);
  expect(receive).toHaveBeenCalledTimes(burst + 1);
  await vi.advanceTimersByTimeAsync(perSecond);
  expect([receive.mock.calls.length, end.mock.calls]).toEqual([burst + 100, []]);
});
