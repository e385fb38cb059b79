import { SIZE_CLASSES, sizeClassOf, type Transfers } from "./transfers.ts";
import { Turns } from "./turns.ts";

/** The part of a writable stream that an outbox needs. */
export interface Sink<M> {
  write(message: M): boolean;
  on(event: "drain", listener: () => void): unknown;
}

/** Lower lanes are sent first. Nothing overtakes a message of the control lane, however large that is. */
export const Lane = { control: 0, endpoints: 1, urgent: 2, bulk: 3, answers: 4 } as const;
export type Lane = (typeof Lane)[keyof typeof Lane];

type Lanes = (Turns | undefined)[];

interface Mark<M> {
  readonly lane: Lane;
  readonly sizeClass: number;
  readonly group: string | undefined;
  readonly make: () => readonly M[];
}

/**
 * The dirty keys of one stream. A message is made only when the stream has room for it, so a slow peer costs one
 * entry a key, and gets the latest state of each.
 *
 * With `transfers`, a large message leaves in pieces, and other keys pass it. Its own key waits until it has gone, so
 * a key's messages stay in order, and one that changes all the time still arrives.
 */
export class Outbox<M> {
  transfers: Transfers<M> | undefined;
  readonly #sink: Sink<M>;
  readonly #marks = new Map<string, Mark<M>>();
  /** The marked keys that are free to go, by size class and lane. A hub has thousands of outboxes, so an empty lane goes. */
  readonly #queues: Lanes[] = Array.from({ length: SIZE_CLASSES }, () => []);
  /** The keys that are leaving in pieces, each with what waits for that. */
  readonly #leaving = new Map<string, (() => void)[]>();
  #state: "idle" | "scheduled" | "blocked" | "closed" = "idle";

  constructor(sink: Sink<M>) {
    this.#sink = sink;
    sink.on("drain", () => {
      if (this.#state === "blocked") this.#flush();
    });
  }

  /**
   * `make` may return no message: there is nothing to say after all. A key keeps the best lane that it was given.
   * Where there can be many large messages, give their size in `bytes`, so that they are made one after the other.
   * Within a lane, the keys of different groups take turns.
   */
  mark(key: string, lane: Lane, make: () => readonly M[], bytes = 0, group?: string): void {
    if (this.#state === "closed") return;
    const held = this.#marks.get(key);
    const sizeClass = this.transfers ? sizeClassOf(bytes) : 0;
    const mark = { lane: held && held.lane < lane ? held.lane : lane, sizeClass, group, make };
    if (held && this.#queueOf(held) !== this.#queueOf(mark)) this.#queueOf(held).delete(key);
    this.#marks.set(key, mark);
    this.#queueOf(mark).add(key, "normal", group);
    if (this.#state !== "idle") return;
    this.#state = "scheduled";
    queueMicrotask(() => {
      if (this.#state === "scheduled") this.#flush();
    });
  }

  /** Runs `then` once no message of this key is leaving in pieces, so that what it marks does not overtake that. */
  after(key: string, then: () => void): void {
    const waiting = this.#leaving.get(key);
    if (waiting) waiting.push(then);
    else then();
  }

  close(): void {
    this.#state = "closed";
    this.transfers = undefined;
    this.#marks.clear();
    this.#leaving.clear();
    for (const lanes of this.#queues) lanes.length = 0;
  }

  #queueOf({ sizeClass, lane }: Mark<M>): Turns {
    const lanes = this.#queues[sizeClass] as Lanes;
    lanes[lane] ??= new Turns();
    return lanes[lane];
  }

  #flush(): void {
    this.#state = "idle";
    for (let messages = this.#next(); messages && this.#write(messages); ) messages = this.#next();
  }

  /** Undefined once nothing is left. */
  #next(): readonly M[] | undefined {
    const { transfers } = this;
    if (!transfers) return this.#makeFirst(0);
    if (transfers.isExclusive) return this.#nextPiece();
    if (this.#queues[0]?.[Lane.control]?.size) return this.#makeFirst(0);
    for (let sizeClass = 1; sizeClass < SIZE_CLASSES; sizeClass++) {
      const made = transfers.hasRoomFor(sizeClass) && this.#makeFirst(sizeClass);
      if (made) return made;
    }
    return (transfers.isDue ? this.#nextPiece() : undefined) ?? this.#makeFirst(0) ?? this.#nextPiece();
  }

  #nextPiece(): M[] | undefined {
    const piece = this.transfers?.next();
    return piece === undefined ? undefined : [piece];
  }

  /** The messages of the first key in a size class, unless they leave in pieces. Undefined where it has no key. */
  #makeFirst(sizeClass: number): readonly M[] | undefined {
    const lanes = this.#queues[sizeClass] as Lanes;
    const first = lanes.findIndex((keys) => keys?.size);
    const key = lanes[first]?.shift();
    if (key === undefined) return undefined;
    if (lanes[first]?.size === 0) lanes[first] = undefined;
    if (this.#leaving.has(key)) return [];
    const { lane, make } = this.#marks.get(key) as Mark<M>;
    this.#marks.delete(key);
    const messages = make();
    const terms = { isExclusive: lane === Lane.control, announced: sizeClass, done: () => this.#hasLeft(key) };
    if (!this.transfers?.take(messages, terms)) return messages;
    this.#leaving.set(key, []);
    return [];
  }

  #hasLeft(key: string): void {
    const [waiting = [], mark] = [this.#leaving.get(key), this.#marks.get(key)];
    this.#leaving.delete(key);
    if (mark) this.#queueOf(mark).add(key, "normal", mark.group);
    for (const then of waiting) then();
  }

  /** Whether to go on. Making or writing a message may have closed the outbox. */
  #write(messages: readonly M[]): boolean {
    let hasRoom = true;
    for (const message of messages) if (this.#state !== "closed") hasRoom = this.#sink.write(message);
    if (!hasRoom && this.#state !== "closed") this.#state = "blocked";
    return hasRoom;
  }
}
