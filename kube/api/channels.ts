import { Lane, type Outbox } from "../runtime/outbox.ts";
import { Channel, FRAME_COST, type Frame } from "./channel.ts";
import { ProxyError, type RequestHead } from "./proxy.ts";

/** As ChannelBatch in channel.proto. */
export interface Batch {
  frames: Frame[];
  received: number;
}

/** Serves a channel that the other end has opened. */
export type Acceptor = (channel: Channel, request: RequestHead) => void;

export const MAX_CHANNELS = 512;
/** Together, these are the most that a Work or a ping waits behind, however many channels are busy. */
const BATCH_BYTES = 32 * 2 ** 10;
const BATCHES_AHEAD = 4;

function tooMany(): ProxyError {
  return new ProxyError(429, `a cluster may have at most ${MAX_CHANNELS} connections open through the hub`);
}

function sizeOf({ data, request, response }: Frame): number {
  const head = request ?? response;
  return FRAME_COST + data.length + (head ? JSON.stringify(head).length : 0);
}

/**
 * The channels of one stream. They take turns in its lowest lane. The stream is always read: a slow reader holds back
 * only its own channel.
 */
export class Channels<Message> {
  readonly #outbox: Outbox<Message>;
  readonly #wrap: (batch: Batch) => Message;
  readonly #accept: Acceptor | undefined;
  readonly #open = new Map<number, Channel>();
  /** Those that may have a frame to send, in the order of their turns. */
  readonly #waiting = new Set<Channel>();
  #lastId = 0;
  /** Our batches that are on their way, and the other end's that we have not confirmed yet. */
  #ahead = 0;
  #received = 0;
  #failure: ProxyError | undefined;

  /** One end of a stream opens channels, and the other has `accept`. */
  constructor(outbox: Outbox<Message>, wrap: (batch: Batch) => Message, accept?: Acceptor) {
    this.#outbox = outbox;
    this.#wrap = wrap;
    this.#accept = accept;
  }

  /** Throws a ProxyError where the stream is full or has ended. */
  open(request: RequestHead): Channel {
    if (this.#failure) throw this.#failure;
    if (this.#open.size >= MAX_CHANNELS) throw tooMany();
    this.#lastId = (this.#lastId + 1) >>> 0;
    const channel = this.#add(this.#lastId, request);
    this.#wake(channel);
    return channel;
  }

  receive({ frames, received }: Batch): void {
    if (this.#failure) return;
    this.#ahead = Math.max(this.#ahead - received, 0);
    if (frames.length > 0) this.#received++;
    for (const frame of frames) {
      if (frame.request && this.#accept && !this.#open.has(frame.id)) {
        const channel = this.#add(frame.id);
        if (this.#open.size > MAX_CHANNELS) channel.destroy(tooMany());
        else this.#accept(channel, frame.request);
      }
      const channel = this.#open.get(frame.id);
      channel?.receive(frame);
      // A close needs no answer.
      if (channel && frame.close) this.#waiting.delete(channel);
    }
    this.#schedule();
  }

  /** The stream has ended. */
  close(failure: ProxyError): void {
    this.#failure ??= failure;
    for (const channel of this.#open.values()) channel.destroy(this.#failure);
    this.#waiting.clear();
  }

  #add(id: number, request?: RequestHead): Channel {
    const channel = new Channel(id, (woken) => this.#wake(woken), request);
    this.#open.set(id, channel);
    return channel;
  }

  #wake(channel: Channel): void {
    if (channel.destroyed) this.#open.delete(channel.id);
    this.#waiting.add(channel);
    this.#schedule();
  }

  #schedule(): void {
    this.#outbox.mark("channels", Lane.answers, () => this.#takeBatches().map(this.#wrap));
  }

  #takeBatches(): Batch[] {
    const batches: Batch[] = [];
    for (;;) {
      const frames = this.#ahead < BATCHES_AHEAD ? this.#takeFrames() : [];
      if (frames.length === 0 && this.#received === 0) return batches;
      batches.push({ frames, received: this.#received });
      this.#received = 0;
      if (frames.length > 0) this.#ahead++;
    }
  }

  #takeFrames(): Frame[] {
    const frames: Frame[] = [];
    let room = BATCH_BYTES;
    for (const channel of this.#waiting) {
      if (room <= 0) break;
      this.#waiting.delete(channel);
      const frame = channel.takeFrame(room);
      if (!frame) continue;
      frames.push(frame);
      room -= sizeOf(frame);
      // It may have more, for which it goes to the back.
      this.#waiting.add(channel);
    }
    return frames;
  }
}
