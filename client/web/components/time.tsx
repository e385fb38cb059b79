import { type ReactNode, useSyncExternalStore } from "react";
import { duration } from "../../duration.ts";

const TICK_MS = 1_000;
const listeners = new Set<() => void>();
let timer: ReturnType<typeof setInterval> | undefined;

/** One timer serves every time on the page. */
function onTick(listener: () => void): () => void {
  listeners.add(listener);
  timer ??= setInterval(() => {
    for (const each of listeners) each();
  }, TICK_MS);
  return () => {
    listeners.delete(listener);
    if (listeners.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  };
}

/** Renders again whenever `read` gives another answer for the present time. */
function useClock<T extends string | number | boolean>(read: (nowMs: number) => T): T {
  return useSyncExternalStore(onTick, () => read(Math.floor(Date.now() / TICK_MS) * TICK_MS));
}

interface AgoProps {
  readonly time: Date | string | undefined;
  /** Gives `5m` alone, for a column that is titled Age. */
  readonly bare?: boolean;
}

/** `5m ago` or `in 5m`, kept up to date. The exact time is its tooltip. */
export function Ago({ time, bare }: AgoProps): ReactNode {
  const date = new Date(time ?? Number.NaN);
  const text = useClock((nowMs) => {
    const seconds = (nowMs - date.getTime()) / 1000;
    if (bare) return duration(seconds);
    return seconds < -2 ? `in ${duration(-seconds)}` : `${duration(seconds)} ago`;
  });
  if (Number.isNaN(date.getTime())) return null;
  return (
    <time dateTime={date.toISOString()} title={date.toString()}>
      {text}
    </time>
  );
}
