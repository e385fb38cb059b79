import { useEffect, useState } from "react";
import { type Answer, type Problem, problemOf, useConnection } from "../hub/index.ts";

export interface Subscription {
  unsubscribe(): void;
}

export interface Observer<Update> {
  onStarted(): void;
  onData(update: Update): void;
  onError(error: unknown): void;
  onStopped(): void;
}

export interface Stream<Update, Data> {
  open(observer: Observer<Update>): Subscription;
  /** `before` is undefined for the first update of a call, since each call starts from the beginning. */
  fold(before: Data | undefined, update: Update): Data;
}

export interface Streamed<Data> extends Answer<Data> {
  /** The call has ended by itself, and nothing more will come. */
  readonly isOver: boolean;
  readonly retry: () => void;
}

interface Progress<Data> {
  readonly data?: Data | undefined;
  readonly error?: Problem | undefined;
  readonly isOver?: boolean;
}

const RETRY_MS = 2_000;

/**
 * Follows a subscription for as long as `stream` is the same object. It calls again after any failure but a denial,
 * and keeps what it has meanwhile.
 */
export function useStream<Update, Data>(stream: Stream<Update, Data> | undefined): Streamed<Data> {
  const [held, setHeld] = useState<Progress<Data> & { readonly stream?: object }>({});
  const [attempt, setAttempt] = useState(0);
  const retry = (): void => setAttempt((count) => count + 1);
  // biome-ignore lint/correctness/useExhaustiveDependencies: each attempt is a new call
  useEffect(() => {
    if (!stream) return;
    let data: Data | undefined;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const note = (progress: Progress<Data>): void =>
      setHeld((before) => ({ ...(before.stream === stream && before), ...progress, stream }));
    const call = stream.open({
      onStarted() {
        data = undefined;
        note({ isOver: false });
        // A call that lasts has recovered, even if it has nothing to say.
        clearTimeout(timer);
        timer = setTimeout(() => note({ error: undefined }), RETRY_MS);
      },
      onData(update) {
        data = stream.fold(data, update);
        note({ data, error: undefined });
      },
      onError(cause) {
        const error = problemOf(cause);
        note({ error });
        clearTimeout(timer);
        if (error.kind !== "denied") timer = setTimeout(retry, RETRY_MS);
      },
      onStopped: () => note({ isOver: true }),
    });
    return () => {
      call.unsubscribe();
      clearTimeout(timer);
    };
  }, [stream, attempt]);

  const connection = useConnection();
  const { data, error = connection.error, isOver = false }: Progress<Data> = held.stream === stream ? held : {};
  const common = { error, isOver, retry };
  if (error?.kind === "denied") return { ...common, state: "denied", data: undefined, stale: false };
  if (data === undefined) return { ...common, state: error ? "failed" : "loading", data, stale: false };
  return { ...common, state: "ready", data, stale: Boolean(error) };
}
