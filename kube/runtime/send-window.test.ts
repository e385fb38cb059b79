import { expect, test } from "vitest";
import { SendWindow, WINDOW_BYTES } from "./send-window.ts";

/** A sender that always has more, on a link with an endless buffer. Each phase lasts a minute; the last half counts. */
function saturate(...phases: { bytesPerMs: number; roundTripMs: number }[]) {
  const window = new SendWindow();
  const receipts: { id: number; atMs: number }[] = [];
  let [nowMs, freeAtMs, sent, queueMs] = [0, 0, 0, 0];
  for (const { bytesPerMs, roundTripMs } of phases) {
    const fromMs = nowMs + 30_000;
    [sent, queueMs] = [0, 0];
    while (nowMs < fromMs + 30_000) {
      while (window.isOpen) {
        const bytes = Math.min(Math.max(window.bytes / 4, 4_096), 65_536);
        if (nowMs > fromMs) [sent, queueMs] = [sent + bytes, Math.max(queueMs, freeAtMs - nowMs)];
        freeAtMs = Math.max(freeAtMs, nowMs) + bytes / bytesPerMs;
        if (window.send(bytes, nowMs)) receipts.push({ id: window.probe(nowMs), atMs: freeAtMs + roundTripMs });
      }
      const { id, atMs } = receipts.shift() ?? { id: 0, atMs: Number.NaN };
      nowMs = Math.max(nowMs, atMs);
      window.confirm(id, nowMs);
    }
  }
  return { bytesPerMs: sent / 30_000, queueMs };
}

const THIN = { bytesPerMs: 12.5, roundTripMs: 600 };
const FAR = { bytesPerMs: 2_500, roundTripMs: 300 };

test.each([
  ["a thin link", [THIN]],
  ["a fast and long link", [FAR]],
  ["a link that has become thin", [{ bytesPerMs: 100, roundTripMs: 600 }, THIN]],
  ["a link that has become fast", [THIN, FAR]],
  [
    "a route that has become long",
    [
      { ...FAR, roundTripMs: 10 },
      { ...FAR, roundTripMs: 900 },
    ],
  ],
])("%s is kept full, with a short queue", (_name, phases) => {
  const { bytesPerMs, queueMs } = saturate(...phases);
  expect(bytesPerMs).toBeGreaterThan(0.9 * (phases.at(-1)?.bytesPerMs ?? 0));
  expect(queueMs).toBeLessThan(1_200);
});

test("the window starts small again after a pause, and ignores a receipt for nothing", () => {
  const window = new SendWindow();
  window.send(100_000, 1);
  window.confirm(window.probe(1), 2);
  window.confirm(77, 3);
  expect(window.bytes).toBe(300_000);
  window.send(1, 60_000);
  expect(window.bytes).toBe(WINDOW_BYTES.first);
});
