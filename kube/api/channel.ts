import { Duplex } from "node:stream";
import { messageOf } from "../meta/errors.ts";
import { ProxyError, type RequestHead, type ResponseHead } from "./proxy.ts";

/** As ChannelFrame in channel.proto. */
export interface Frame {
  id: number;
  request: RequestHead | undefined;
  response: ResponseHead | undefined;
  data: Buffer;
  end: boolean;
  credit: number;
  close: { code: number; message: string } | undefined;
}

/** How far a sender may be ahead of the reader at the other end, and so the most that a stalled channel holds there. */
export const CHANNEL_WINDOW = 128 * 2 ** 10;
/** What a frame's data costs beyond its length, since many small buffers take more memory than their bytes. */
export const FRAME_COST = 256;

const NO_DATA: Buffer = Buffer.alloc(0);

/**
 * One end of a channel. What is written here is read at the other end, no faster than it is read there. Whoever opened
 * the channel destroys it when they are done. Destroying it with a ProxyError gives the other end the same error.
 */
export class Channel extends Duplex {
  readonly id: number;
  /** For the end that opened the channel. It rejects if the channel ends first. */
  readonly response: Promise<ResponseHead>;
  readonly #responded = Promise.withResolvers<ResponseHead>();
  readonly #wake: (channel: Channel) => void;
  /** What the next frame says, beside its data. */
  #news: Partial<Frame>;
  #writing: { data: Buffer; done(): void } | undefined;
  #credit = CHANNEL_WINDOW;
  /** Null marks the end. */
  readonly #inbox: (Buffer | null)[] = [];
  #hasEnded = false;
  #isWanted = false;
  /** The credit that the other end has used up, and the part of it that we can give back. */
  #used = 0;
  #freed = 0;

  /** `wake` is called when the channel may have a frame to send. */
  constructor(id: number, wake: (channel: Channel) => void, request?: RequestHead) {
    super({ autoDestroy: false, highWaterMark: 16 * 2 ** 10 });
    this.id = id;
    this.#wake = wake;
    this.#news = request ? { request } : {};
    this.response = this.#responded.promise;
    this.response.catch(() => {});
    // Its users read `errored` when it closes.
    this.on("error", () => {});
  }

  respond(response: ResponseHead): void {
    this.#tell({ response });
  }

  /** The next frame, with at most `maxBytes` of data. Undefined while there is nothing that it may send. */
  takeFrame(maxBytes: number): Frame | undefined {
    const data = this.#takeData(Math.min(maxBytes, this.#credit - FRAME_COST));
    const news = this.#news;
    this.#news = {};
    if (this.#freed >= CHANNEL_WINDOW / 4) {
      news.credit = this.#freed;
      this.#used -= this.#freed;
      this.#freed = 0;
    }
    if (data.length === 0 && Object.keys(news).length === 0) return undefined;
    const blank = { request: undefined, response: undefined, end: false, credit: 0, close: undefined };
    return { ...blank, ...news, id: this.id, data };
  }

  receive({ response, data, end, credit, close }: Frame): void {
    if (close) return void this.destroy(close.code ? new ProxyError(close.code, close.message) : undefined);
    if (response) this.#responded.resolve(response);
    if (credit > 0) {
      this.#credit += credit;
      this.#wake(this);
    }
    if (this.#hasEnded) return;
    if (data.length > 0) {
      this.#used += data.length + FRAME_COST;
      if (this.#used > CHANNEL_WINDOW) return void this.destroy(new ProxyError(502, "a channel's window was overrun"));
      // A copy, since a slice would keep its whole message in memory.
      this.#inbox.push(Buffer.from(new Uint8Array(data).buffer));
    }
    if (end) this.#inbox.push(null);
    this.#hasEnded = end;
    this.#deliver();
  }

  override _read(): void {
    this.#isWanted = true;
    this.#deliver();
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    this._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), "binary", done);
  }

  override _write(data: Buffer, _encoding: BufferEncoding, done: () => void): void {
    if (data.length === 0) return void done();
    this.#writing = { data, done };
    this.#wake(this);
  }

  override _final(done: () => void): void {
    this.#tell({ end: true });
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    const code = error instanceof ProxyError ? error.code : 502;
    const close = error ? { code, message: messageOf(error) } : { code: 0, message: "" };
    // The other end need not hear of a channel whose request has not left yet.
    this.#news = this.#news.request ? {} : { close };
    this.#writing = undefined;
    this.#inbox.length = 0;
    this.#responded.reject(error ?? new ProxyError(502, "the request was ended without a response"));
    this.#wake(this);
    done(error);
  }

  #tell(news: Partial<Frame>): void {
    if (this.destroyed) return;
    Object.assign(this.#news, news);
    this.#wake(this);
  }

  #takeData(maxBytes: number): Buffer {
    const writing = this.#writing;
    if (!writing || maxBytes <= 0) return NO_DATA;
    const data = writing.data.subarray(0, maxBytes);
    writing.data = writing.data.subarray(data.length);
    this.#credit -= data.length + FRAME_COST;
    if (writing.data.length === 0) {
      this.#writing = undefined;
      queueMicrotask(writing.done);
    }
    return data;
  }

  #deliver(): void {
    while (this.#isWanted && this.#inbox.length > 0) {
      const data = this.#inbox.shift();
      if (data) this.#freed += data.length + FRAME_COST;
      this.#isWanted = false;
      if (this.push(data)) this.#isWanted = true;
    }
    if (this.#freed >= CHANNEL_WINDOW / 4) this.#wake(this);
  }
}
