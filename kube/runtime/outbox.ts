/** The part of a writable stream that an outbox needs. */
export interface Sink<M> {
  write(message: M): boolean;
  on(event: "drain", listener: () => void): unknown;
}

/** Lower lanes are sent first. */
export const Lane = { control: 0, endpoints: 1, urgent: 2, bulk: 3, answers: 4 } as const;
export type Lane = (typeof Lane)[keyof typeof Lane];

/**
 * The dirty keys of one stream. A message is made only when the stream has room for it, so a slow peer costs one
 * entry a key, and gets the latest state of each.
 */
export class Outbox<M> {
  readonly #sink: Sink<M>;
  readonly #lanes: Map<string, () => readonly M[]>[] = Object.values(Lane).map(() => new Map());
  #state: "idle" | "scheduled" | "blocked" | "closed" = "idle";

  constructor(sink: Sink<M>) {
    this.#sink = sink;
    sink.on("drain", () => {
      if (this.#state === "blocked") this.#flush();
    });
  }

  /** `make` may return no message: there is nothing to say after all. A key keeps the best lane that it was given. */
  mark(key: string, lane: Lane, make: () => readonly M[]): void {
    if (this.#state === "closed") return;
    const held = this.#lanes.findIndex((keys) => keys.has(key));
    if (held > lane) this.#lanes[held]?.delete(key);
    this.#lanes[held < 0 ? lane : Math.min(held, lane)]?.set(key, make);
    if (this.#state !== "idle") return;
    this.#state = "scheduled";
    queueMicrotask(() => {
      if (this.#state === "scheduled") this.#flush();
    });
  }

  close(): void {
    this.#state = "closed";
    for (const keys of this.#lanes) keys.clear();
  }

  #flush(): void {
    this.#state = "idle";
    for (const keys of this.#lanes) {
      for (const [key, make] of keys) {
        keys.delete(key);
        if (!this.#write(make())) return;
      }
    }
  }

  /** Whether to go on. Making or writing a message may have closed the outbox. */
  #write(messages: readonly M[]): boolean {
    let hasRoom = true;
    for (const message of messages) if (this.#state !== "closed") hasRoom = this.#sink.write(message);
    if (!hasRoom && this.#state !== "closed") this.#state = "blocked";
    return hasRoom;
  }
}
