import { hash } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";

/** As Piece in agent.proto. */
export interface Piece {
  id: string;
  size: number;
  offset: number;
  data: Buffer;
  deflated: boolean;
}

/** As Progress in agent.proto: how much of a message has arrived. */
export interface Progress {
  id: string;
  offset: number;
}

/** A message of which the first `offset` bytes have arrived. */
export interface Unfinished extends Readonly<Progress> {
  readonly bytes: Buffer;
}

/** The other end has broken the rules of pieces. */
export class PieceError extends Error {
  override readonly name = "PieceError";
}

/** The same as gRPC allows a message that comes whole. */
export const MAX_MESSAGE_BYTES = 4 * 2 ** 20;
/** Before compression. */
export const MAX_PIECE_BYTES = 64 * 2 ** 10;
/** What a sender may have begun at once: one message for each queue of its Transfers. */
const BEGUN = { count: 4, bytes: 9 * 2 ** 20 };
/** What the next stream can go on with. */
export const KEPT = { count: 8, bytes: 9 * 2 ** 20 } as const;
/** As far as deflate can refer back. */
const DICTIONARY_BYTES = 32 * 2 ** 10;

export function idOf(bytes: Uint8Array): string {
  return hash("sha256", bytes, "base64url").slice(0, 22);
}

/**
 * Each piece is compressed alone, with the bytes before it as the dictionary. So a transfer can resume at any offset,
 * even from another replica, and no step blocks the process for long.
 */
function dictionaryAt(bytes: Buffer, offset: number): { dictionary?: Buffer } {
  return offset > 0 ? { dictionary: bytes.subarray(Math.max(offset - DICTIONARY_BYTES, 0), offset) } : {};
}

/** The next `length` bytes of a message, or the rest of it. */
export function cutPiece({ id, bytes, offset }: Unfinished, length: number, compress: boolean): Piece {
  const plain = bytes.subarray(offset, offset + length);
  const packed = compress ? deflateRawSync(plain, { level: 1, ...dictionaryAt(bytes, offset) }) : plain;
  const deflated = packed.length < plain.length;
  return { id, size: bytes.length, offset, data: deflated ? packed : plain, deflated };
}

function unpack({ data, deflated, offset }: Piece, bytes: Buffer): Buffer {
  try {
    return deflated ? inflateRawSync(data, { maxOutputLength: MAX_PIECE_BYTES, ...dictionaryAt(bytes, offset) }) : data;
  } catch (cause) {
    throw new PieceError(`a piece does not inflate to at most ${MAX_PIECE_BYTES} bytes`, { cause });
  }
}

export function bytesOf(messages: Iterable<Unfinished>): number {
  return [...messages].reduce((sum, { bytes }) => sum + bytes.length, 0);
}

/** Puts the pieces of one stream together. */
export class Assembly {
  readonly #begun = new Map<string, Unfinished>();
  /** From earlier streams. The sender is told of them, and may go on with each at any time. */
  readonly #inherited: Map<string, Unfinished>;

  constructor(inherited: readonly Unfinished[]) {
    this.#inherited = new Map(inherited.map((each) => [each.id, each]));
  }

  /** What the next stream should inherit: first what was arriving, and then what would cost the most to lose. */
  get unfinished(): Unfinished[] {
    const kept: Unfinished[] = [];
    for (const each of [
      ...this.#begun.values(),
      ...[...this.#inherited.values()].sort((a, b) => b.offset - a.offset),
    ]) {
      if (kept.length < KEPT.count && bytesOf([...kept, each]) <= KEPT.bytes) kept.push(each);
    }
    return kept;
  }

  /** Returns the message that this piece completes. After a PieceError, nothing of that message is kept. */
  add(piece: Piece): Buffer | undefined {
    const { id, size, offset } = piece;
    const known = this.#begun.get(id) ?? (offset > 0 ? this.#inherited.get(id) : undefined);
    this.#begun.delete(id);
    this.#inherited.delete(id);
    if (size > MAX_MESSAGE_BYTES) throw new PieceError(`a message may take at most ${MAX_MESSAGE_BYTES} bytes`);
    if (this.#begun.size >= BEGUN.count || bytesOf(this.#begun.values()) + size > BEGUN.bytes) {
      throw new PieceError(`at most ${BEGUN.count} messages, of ${BEGUN.bytes} bytes in all, may be arriving at once`);
    }
    if (id.length > 64 || offset !== (known?.offset ?? 0) || size !== (known?.bytes.length ?? size)) {
      throw new PieceError("a piece does not continue its message");
    }
    const bytes = known?.bytes ?? Buffer.alloc(size);
    const data = unpack(piece, bytes);
    if (data.length === 0 || offset + data.length > size) throw new PieceError("a piece does not fit its message");
    const end = offset + data.copy(bytes, offset);
    if (end < size) return void this.#begun.set(id, { id, bytes, offset: end });
    if (idOf(bytes) !== id) throw new PieceError("a message's pieces do not match its hash");
    return bytes;
  }
}
