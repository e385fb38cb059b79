import { resumedBytes } from "../telemetry/link-metrics.ts";
import { cutPiece, KEPT, type Piece, type Progress, type Unfinished } from "./pieces.ts";

/** A message up to this size goes whole, and is not compressed. */
const SMALL_BYTES = 8 * 2 ** 10;
/** The upper ends of the size classes. Larger messages are one more class, and the small ones are class 0. */
const CLASS_BYTES = [SMALL_BYTES, 64 * 2 ** 10, 512 * 2 ** 10];
export const SIZE_CLASSES = CLASS_BYTES.length + 1;

export function sizeClassOf(bytes: number): number {
  return CLASS_BYTES.reduce((count, most) => count + Number(bytes > most), 0);
}

/** About the size of a message, without encoding it. */
export function sizeOf(value: unknown): number {
  if (typeof value === "string" || Buffer.isBuffer(value)) return value.length;
  if (typeof value !== "object" || value === null) return 1;
  return Object.values(value).reduce((sum: number, each) => sum + sizeOf(each), 1);
}

export type Encoded = Pick<Unfinished, "id" | "bytes">;

export interface Cutter<M> {
  encode(message: M): Encoded;
  wrap(piece: Piece): M;
  isCompressible(message: M): boolean;
  /** How much of a message to put in the next piece. */
  pieceBytes(): number;
}

export interface Terms {
  /** Nothing may overtake it. */
  readonly isExclusive: boolean;
  /** The size class that its key was marked with. */
  readonly announced: number;
  /** Called once its last piece has been handed out. */
  done(): void;
}

interface Transfer<M> extends Terms {
  /** The first is being cut. */
  readonly messages: M[];
  cutting?: Unfinished | undefined;
}

/**
 * The large messages of one stream, which leave piece by piece. Each size class has a queue, and the queues take turns,
 * so a message never waits for the end of a much larger one.
 */
export class Transfers<M> {
  readonly #cutter: Cutter<M>;
  /** By size class. The first, which small messages have no use for, holds the exclusive transfers. */
  readonly #queues: Transfer<M>[][] = Array.from({ length: SIZE_CLASSES }, () => []);
  /** The size classes of which an announced message is under way. */
  readonly #taken = new Set<number>();
  readonly #arrived: Map<string, number>;
  #turn = 0;
  /** The small messages that have gone since the last piece. */
  #passedBytes = 0;

  /** `arrived` is what the other end has from earlier streams. */
  constructor(cutter: Cutter<M>, arrived: readonly Progress[]) {
    this.#cutter = cutter;
    this.#arrived = new Map(arrived.slice(0, KEPT.count).map(({ id, offset }) => [id, offset]));
  }

  get isExclusive(): boolean {
    return this.#queues[0]?.[0] !== undefined;
  }

  /** Whether small messages have had their half of the link. A steady flow of them must not stop a large one for good. */
  get isDue(): boolean {
    return this.#passedBytes >= this.#cutter.pieceBytes();
  }

  hasRoomFor(sizeClass: number): boolean {
    return !this.#taken.has(sizeClass);
  }

  /** Takes the messages, which keep their order, unless all of them can go whole. */
  take(messages: readonly M[], terms: Terms): boolean {
    const sizes = messages.map(sizeOf);
    if (!messages.some((message, index) => this.#isLarge(message, sizes[index] ?? 0))) {
      for (const size of sizes) this.#passedBytes += size;
      return false;
    }
    const sizeClass = sizeClassOf(Math.max(...sizes));
    this.#queues[terms.isExclusive ? 0 : sizeClass]?.push({ ...terms, messages: [...messages] });
    this.#taken.add(terms.announced);
    return true;
  }

  /** The next piece, or a small message that had to wait behind a large one. */
  next(): M | undefined {
    this.#passedBytes = 0;
    for (let tries = 0; tries < SIZE_CLASSES; tries++) {
      this.#turn = this.isExclusive ? 0 : (this.#turn + 1) % SIZE_CLASSES;
      const queue = this.#queues[this.#turn];
      const transfer = queue?.[0];
      if (!transfer) continue;
      const message = this.#advance(transfer);
      if (transfer.messages.length === 0) {
        queue.shift();
        this.#taken.delete(transfer.announced);
        transfer.done();
      }
      return message;
    }
    return undefined;
  }

  #isLarge(message: M, size: number): boolean {
    return size > SMALL_BYTES && (size > this.#cutter.pieceBytes() || this.#cutter.isCompressible(message));
  }

  #advance(transfer: Transfer<M>): M | undefined {
    const message = transfer.messages[0] as M;
    if (!transfer.cutting && !this.#isLarge(message, sizeOf(message))) return transfer.messages.shift();
    const cutting = transfer.cutting ?? this.#begin(message);
    const length = this.#cutter.pieceBytes();
    const offset = cutting.offset + length;
    transfer.cutting = offset < cutting.bytes.length ? { ...cutting, offset } : undefined;
    if (!transfer.cutting) transfer.messages.shift();
    return this.#cutter.wrap(cutPiece(cutting, length, this.#cutter.isCompressible(message)));
  }

  #begin(message: M): Unfinished {
    const { id, bytes } = this.#cutter.encode(message);
    const arrived = this.#arrived.get(id) ?? 0;
    const offset = arrived < bytes.length ? arrived : 0;
    this.#arrived.delete(id);
    resumedBytes.inc(offset);
    return { id, bytes, offset };
  }
}
