import { Outbox, type Sink } from "../runtime/outbox.ts";
import {
  Assembly,
  idOf,
  MAX_PIECE_BYTES,
  type Piece,
  PieceError,
  type Progress,
  type Unfinished,
} from "../runtime/pieces.ts";
import { SendWindow } from "../runtime/send-window.ts";
import { type Encoded, sizeOf, Transfers } from "../runtime/transfers.ts";

/** Stated in a Hello by an end that knows pieces, probes and timings. */
export const PIECES_CAPABILITY = "pieces";

/** As Carriage in agent.proto. */
export interface Carriage {
  piece: Piece | undefined;
  probe: number;
  receipt: number;
}

/** As SyncRequest and SyncResponse. */
interface Envelope {
  message?: { $case: string; value: unknown } | undefined;
}

export interface Codecs<Out, In> {
  readonly sent: { encode(message: Out): { finish(): Uint8Array } };
  readonly received: { decode(bytes: Uint8Array): In };
}

const LEAST_PIECE_BYTES = 4 * 2 ** 10;
/** Blobs are compressed already. Channels mix several users' bytes, and a compressed size would tell of the others'. */
const NEVER_COMPRESSED: readonly (string | undefined)[] = ["blobPieces", "channels"];

/** A message that is leaving on many streams at once is encoded once, and their pieces are views of those bytes. */
const encodings = new WeakMap<Envelope, Encoded>();

/**
 * Carries one end's messages over a link of any speed. Once both ends have agreed on it, large messages go in pieces,
 * and no more is sent than the link can hold. Until then, and with an older end, it passes messages on as they are.
 */
export class Carrier<Out extends Envelope, In extends Envelope> {
  readonly outbox: Outbox<Out>;
  readonly #sink: Sink<Out>;
  readonly #codecs: Codecs<Out, In>;
  readonly #assembly: Assembly;
  #window: SendWindow | undefined;
  #sinkHasRoom = true;
  #isHeld = false;
  /** The latest probe that we have not confirmed, or zero. */
  #unconfirmed = 0;
  #drain: () => void = () => {};

  /** `inherited` is what an earlier stream left `unfinished`. */
  constructor(sink: Sink<Out>, codecs: Codecs<Out, In>, inherited: readonly Unfinished[] = []) {
    this.#sink = sink;
    this.#codecs = codecs;
    this.#assembly = new Assembly(inherited);
    this.outbox = new Outbox({ write: (message) => this.#write(message), on: (_, drain) => (this.#drain = drain) });
    sink.on("drain", () => {
      this.#sinkHasRoom = true;
      this.#proceed();
    });
  }

  get isPaced(): boolean {
    return this.#window !== undefined;
  }

  get unfinished(): Unfinished[] {
    return this.#assembly.unfinished;
  }

  /** For our Hello. */
  get arrived(): Progress[] {
    return this.unfinished.map(({ id, offset }) => ({ id, offset }));
  }

  /** Lets one more key out, and then none until `agree`. */
  hold(): void {
    this.#isHeld = true;
  }

  /** Takes the other end's Hello. */
  agree({ capabilities, arrived = [] }: { capabilities: readonly string[]; arrived?: readonly Progress[] }): void {
    if (capabilities.includes(PIECES_CAPABILITY) && !this.#window) {
      const window = new SendWindow();
      this.#window = window;
      const cutter = {
        encode: (message: Out) => this.#encode(message),
        wrap: (piece: Piece) => this.#wrap({ piece }),
        isCompressible: ({ message }: Out) => !NEVER_COMPRESSED.includes(message?.$case),
        pieceBytes: () => Math.min(Math.max(window.bytes >> 2, LEAST_PIECE_BYTES), MAX_PIECE_BYTES),
      };
      this.outbox.transfers = new Transfers(cutter, arrived);
    }
    this.#isHeld = false;
    this.#proceed();
  }

  /** The message to act on, if this one is or completes one. Throws a PieceError where it breaks the rules. */
  unpack(envelope: In): In | undefined {
    if (envelope.message?.$case !== "carriage" || !this.#window) return envelope;
    const { piece, probe, receipt } = envelope.message.value as Carriage;
    if (probe) this.#unconfirmed = probe;
    if (receipt) this.#window.confirm(receipt, performance.now());
    if (probe || receipt) this.#proceed();
    const bytes = piece && this.#assembly.add(piece);
    try {
      return bytes && this.#codecs.received.decode(bytes);
    } catch (cause) {
      throw new PieceError("the pieces do not make a message", { cause });
    }
  }

  get #hasRoom(): boolean {
    return this.#sinkHasRoom && !this.#isHeld && (this.#window?.isOpen ?? true);
  }

  #encode(message: Out): Encoded {
    const known = encodings.get(message);
    if (known) return known;
    const { buffer, byteOffset, length } = this.#codecs.sent.encode(message).finish();
    const bytes = Buffer.from(buffer, byteOffset, length);
    const encoded = { id: idOf(bytes), bytes };
    encodings.set(message, encoded);
    return encoded;
  }

  #wrap(parts: Partial<Carriage>): Out {
    return { message: { $case: "carriage", value: { piece: undefined, probe: 0, receipt: 0, ...parts } } } as Out;
  }

  #write(message: Out): boolean {
    this.#sinkHasRoom = this.#sink.write(message);
    if (this.#window?.send(sizeOf(message), performance.now())) {
      this.#sinkHasRoom = this.#sink.write(this.#wrap({ probe: this.#window.probe(performance.now()) }));
    }
    return this.#hasRoom;
  }

  /** A receipt does not wait for our own window, or two full windows would wait for each other. */
  #proceed(): void {
    if (this.#unconfirmed && this.#sinkHasRoom) {
      const receipt = this.#unconfirmed;
      this.#unconfirmed = 0;
      this.#sinkHasRoom = this.#sink.write(this.#wrap({ receipt }));
    }
    if (this.#hasRoom) this.#drain();
  }
}
