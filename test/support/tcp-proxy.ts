import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";

const LOOPBACK = "127.0.0.1";

interface Link {
  readonly near: Socket;
  readonly far: Socket;
  /** Starts or continues to carry bytes both ways. */
  readonly flow: () => void;
  readonly hold: () => void;
  blackholed: boolean;
  /** What the client sent first. */
  opening?: Buffer;
}

/** A TCP proxy between two loopback ports that fails in the ways a network does. */
export class TcpProxy {
  readonly #server: Server = createServer((socket) => this.#accept(socket));
  readonly #links = new Set<Link>();
  #targetPorts: number[];
  #mode: "open" | "stalled" | "refusing" = "open";
  #accepted = 0;

  private constructor(targetPort: number) {
    this.#targetPorts = [targetPort];
  }

  static async start(targetPort: number): Promise<TcpProxy> {
    const proxy = new TcpProxy(targetPort);
    await once(proxy.#server.listen(0, LOOPBACK), "listening");
    return proxy;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  /** Connections that clients have made so far, refused ones included. */
  get accepted(): number {
    return this.#accepted;
  }

  /** A load balancer that checks no health: new connections go to each of these in turn. */
  route(...ports: [number, ...number[]]): void {
    this.#targetPorts = ports;
  }

  /** Holds the TLS connections of this moment that offered HTTP/2, until `resume`. Those of a KubeClient are its watches. */
  stallHttp2(): void {
    for (const link of this.#links) if (link.opening?.includes("\x02h2")) link.hold();
  }

  /** A partition: no connection, old or new, carries a byte or a close until `resume`. */
  stall(): void {
    this.#mode = "stalled";
    for (const link of this.#links) link.hold();
  }

  /** A NAT that has lost its table: the connections of this moment go silent for good, and new ones work. */
  blackhole(): void {
    for (const link of this.#links) {
      link.blackholed = true;
      link.hold();
    }
  }

  /** Closes the connections of this moment. */
  cut(): void {
    for (const link of this.#links) this.#drop(link);
  }

  /** Cuts, and resets every new connection until `resume`. The port stays bound, so nothing else can take it. */
  refuse(): void {
    this.#mode = "refusing";
    this.cut();
  }

  /** Ends a stall or `refuse`. Bytes that were held up arrive late. */
  resume(): void {
    for (const link of this.#links) if (!link.blackholed) link.flow();
    this.#mode = "open";
  }

  async close(): Promise<void> {
    this.cut();
    await new Promise((closed) => this.#server.close(closed));
  }

  #accept(near: Socket): void {
    this.#accepted++;
    near.on("error", () => {});
    if (this.#mode === "refusing") {
      near.resetAndDestroy();
      return;
    }
    const port = this.#targetPorts[this.#accepted % this.#targetPorts.length] as number;
    const far = connect(port, LOOPBACK).on("error", () => {});
    let flowing = false;
    const passOnClose = (): void => {
      if (!flowing || !(near.destroyed || far.destroyed)) return;
      for (const socket of [near, far]) socket.unpipe().resume().destroySoon();
      if (near.destroyed && far.destroyed) this.#links.delete(link);
    };
    const link: Link = {
      near,
      far,
      blackholed: false,
      flow: () => {
        if (flowing) return;
        flowing = true;
        near.once("data", (bytes: Buffer) => (link.opening ??= bytes));
        near.pipe(far).pipe(near);
        passOnClose();
      },
      hold: () => {
        flowing = false;
        for (const socket of [near, far]) socket.unpipe().pause();
      },
    };
    for (const socket of [near, far]) socket.setNoDelay().on("close", passOnClose);
    this.#links.add(link);
    if (this.#mode === "open") link.flow();
  }

  #drop(link: Link): void {
    this.#links.delete(link);
    link.near.destroy();
    link.far.destroy();
  }
}
