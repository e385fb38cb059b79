import { pause } from "../../../../kube/meta/timing.ts";

/** Keeps a bounded account of a stream's answers. */
export interface Digest<In, Out> {
  add(answer: In): void;
  /** What the page is to be told now. */
  take(): Out;
}

const INTERVAL_MS = 200;

/**
 * Reads a stream as fast as it comes, and yields its digest at most five times a second, so that a busy member cannot
 * flood the page. It ends as the stream does, after a last digest.
 */
export async function* digestsOf<In, Out>(
  open: (signal: AbortSignal) => AsyncIterable<In>,
  digest: Digest<In, Out>,
  signal: AbortSignal,
): AsyncGenerator<Out> {
  const left = new AbortController();
  let [hasNews, isOver] = [false, false];
  let wake = (): void => {};
  const read = async (): Promise<void> => {
    for await (const answer of open(AbortSignal.any([signal, left.signal]))) {
      digest.add(answer);
      hasNews = true;
      wake();
    }
  };
  const reading = read();
  const end = (): void => {
    isOver = true;
    wake();
  };
  reading.then(end, end);
  try {
    while (hasNews || !isOver) {
      if (!hasNews) await new Promise<void>((resolve) => (wake = resolve));
      if (!hasNews) break;
      hasNews = false;
      yield digest.take();
      await pause(INTERVAL_MS, signal);
    }
    await reading;
  } finally {
    left.abort();
  }
}
