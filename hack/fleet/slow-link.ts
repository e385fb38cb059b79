import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";

const LOOPBACK = "127.0.0.1";
/** About what one packet holds. A fast link passes on several at once, since timers are no finer than that. */
const PACKET_BYTES = 1_400;
const BURST_MS = 5;

export interface Shape {
  /** In each direction. */
  readonly bitsPerSecond: number;
  readonly roundTripMs: number;
}

/** One direction of the link, which all connections share. Its buffer has no limit, as is nearly so in a modem. */
class Direction {
  /** What has come out at the far end. */
  bytes = 0;
  readonly #shape: () => Shape;
  readonly #queue: { readonly dueMs: number; readonly to: Socket; readonly data: Buffer | undefined }[] = [];
  #freeAtMs = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(shape: () => Shape) {
    this.#shape = shape;
  }

  /** Without data, it passes on the end of the connection. */
  send(to: Socket, data?: Buffer): void {
    const { bitsPerSecond, roundTripMs } = this.#shape();
    const bytesPerMs = bitsPerSecond / 8_000;
    const step = Math.max(PACKET_BYTES, Math.floor(bytesPerMs * BURST_MS));
    for (let at = 0; at < (data?.length ?? 1); at += step) {
      const packet = data?.subarray(at, at + step);
      this.#freeAtMs = Math.max(this.#freeAtMs, performance.now()) + (packet?.length ?? 0) / bytesPerMs;
      this.#queue.push({ dueMs: this.#freeAtMs + roundTripMs / 2, to, data: packet });
    }
    if (!this.#timer) this.#deliver();
  }

  /** Loses what is on its way. */
  clear(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#queue.length = 0;
    this.#freeAtMs = 0;
  }

  #deliver(): void {
    this.#timer = undefined;
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      const waitMs = next.dueMs - performance.now();
      if (waitMs > 0) {
        this.#timer = setTimeout(() => this.#deliver(), waitMs);
        return;
      }
      this.#queue.shift();
      this.bytes += next.data?.length ?? 0;
      if (!next.data) next.to.destroySoon();
      else if (next.to.writable) next.to.write(next.data);
    }
  }
}

/** A TCP proxy between two loopback ports that throttles and delays. It loses no packets, except at a cut. */
export class SlowLink {
  shape: Shape;
  /** Connections that clients have made so far. */
  accepted = 0;
  /** Towards the client, and from it. */
  readonly down = new Direction(() => this.shape);
  readonly up = new Direction(() => this.shape);
  readonly #server: Server = createServer({ noDelay: true }, (socket) => this.#accept(socket));
  readonly #sockets = new Set<Socket>();
  readonly #lost = new WeakSet<Socket>();
  readonly #targetPort: number;

  private constructor(target: string, shape: Shape) {
    this.#targetPort = Number(target.split(":").at(-1));
    this.shape = shape;
  }

  /** `target` is a loopback address with its port. */
  static async start(target: string, shape: Shape): Promise<SlowLink> {
    const link = new SlowLink(target, shape);
    await once(link.#server.listen(0, LOOPBACK), "listening");
    return link;
  }

  get address(): string {
    return `${LOOPBACK}:${(this.#server.address() as AddressInfo).port}`;
  }

  /** The connections of this moment go silent for good, and neither end is told. New ones work. */
  blackhole(): void {
    for (const socket of this.#sockets) this.#lost.add(socket);
    for (const direction of [this.down, this.up]) direction.clear();
  }

  /** Closes the connections of this moment. */
  cut(): void {
    this.blackhole();
    for (const socket of this.#sockets) socket.destroy();
  }

  async close(): Promise<void> {
    this.cut();
    await new Promise((closed) => this.#server.close(closed));
  }

  #accept(near: Socket): void {
    this.accepted++;
    const far = connect({ port: this.#targetPort, host: LOOPBACK, noDelay: true });
    for (const socket of [near, far]) {
      this.#sockets.add(socket);
      socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
    }
    const carry = (from: Socket, direction: Direction, to: Socket): void => {
      const send = (data?: Buffer): void => void (this.#lost.has(from) || direction.send(to, data));
      if (from.destroyed) send();
      else from.on("data", send).on("close", () => send());
    };
    carry(far, this.down, near);
    // TCP's handshake takes a round trip.
    setTimeout(() => carry(near, this.up, far), this.shape.roundTripMs);
  }
}
