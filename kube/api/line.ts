import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { Http2Session, Http2Stream, IncomingHttpHeaders } from "node:http2";
import type { Socket } from "node:net";

export interface Patience {
  /** A line that has been quiet for this long, in either direction, is pinged. */
  readonly pingMs: number;
  /** A line on which no byte arrives is closed within this time. */
  readonly silenceMs: number;
}

/** HTTP/2's own 64 KiB allow 200 KiB/s at 300 ms. This much allows whatever a Carrier sends. */
const WIDE_WINDOW_BYTES = 8 * 2 ** 20;
/** For the command line, the typed client, and one replica that calls another. */
const CALLER: Patience = { pingMs: 3_000, silenceMs: 15_000 };

/** TLS passes on only whole records, of up to 16 KiB. The socket below it counts every byte. */
function socketBelow({ _parent }: Socket & { _parent?: Socket | null }): Socket | undefined {
  return _parent ? (socketBelow(_parent) ?? _parent) : undefined;
}

/**
 * One HTTP/2 connection, which lives for as long as bytes arrive on it. gRPC's keepalive instead wants the answer to one
 * ping in time, and that answer may wait behind data.
 */
export class Line {
  /** Whether it was closed for its silence. */
  timedOut = false;
  /** The quickest answer to a ping so far. */
  roundTripMs: number | undefined;
  onTraffic: (receivedBytes: number, sentBytes: number) => void = () => {};
  readonly #session: Http2Session;
  /** Undefined without TLS. Node lets the session's own socket only be looked at. */
  readonly #tcp: Socket | undefined;
  readonly #socket: Pick<Socket, "bytesRead" | "bytesWritten">;
  #patience: Patience | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isWide = false;
  #counted = { read: 0, written: 0 };

  constructor(session: Http2Session) {
    this.#session = session;
    this.#tcp = socketBelow(session.socket);
    this.#socket = this.#tcp ?? session.socket;
    session.once("close", () => clearInterval(this.#timer));
  }

  get isWatched(): boolean {
    return this.#patience !== undefined;
  }

  /** Starts to watch, or goes on with other timings. Silence then counts from now. */
  watch(patience: Patience): void {
    const { pingMs, silenceMs } = patience;
    if (this.#session.destroyed || (pingMs === this.#patience?.pingMs && silenceMs === this.#patience.silenceMs))
      return;
    this.#patience = patience;
    // TCP's own probes would cost packets, and give up sooner than a long timeout.
    this.#tcp?.setKeepAlive(false);
    const tickMs = Math.min(pingMs / 8, 1_000);
    let [lastMs, silentMs] = [performance.now(), 0];
    let [heardMs, sentMs, pingedMs] = [lastMs, lastMs, lastMs];
    const tick = (): void => {
      if (this.#session.destroyed) return;
      const nowMs = performance.now();
      const { hasRead, hasWritten } = this.#count();
      // Time in which this process did not run is not the peer's silence: it may only be waiting for our ping.
      silentMs = hasRead ? 0 : silentMs + Math.min(nowMs - lastMs, 2 * tickMs);
      // What the counters show has happened at some time since the last tick.
      if (hasRead) heardMs = lastMs;
      if (hasWritten) sentMs = lastMs;
      lastMs = nowMs;
      // The last byte may be a tick older than this count, and the next tick would come too late.
      if (silentMs + 2 * tickMs >= silenceMs) this.#closeUnlessHeard();
      else if (nowMs - Math.max(Math.min(heardMs, sentMs), pingedMs) >= pingMs - tickMs / 2) {
        pingedMs = nowMs;
        this.#ping();
      }
    };
    clearInterval(this.#timer);
    this.#timer = setInterval(tick, tickMs).unref();
    this.#ping();
  }

  /** Lets the peer send far ahead. That is only for a peer that paces itself: any other would flood a thin link. */
  widen(): void {
    if (this.#session.destroyed || this.#isWide) return;
    this.#isWide = true;
    this.#session.settings({ initialWindowSize: WIDE_WINDOW_BYTES }, () => {});
    this.#session.setLocalWindowSize(WIDE_WINDOW_BYTES);
  }

  #count(): { hasRead: boolean; hasWritten: boolean } {
    const before = this.#counted;
    const [read, written] = [this.#socket.bytesRead, this.#socket.bytesWritten ?? before.written];
    this.#counted = { read, written };
    const [hasRead, hasWritten] = [read > before.read, written > before.written];
    if (hasRead || hasWritten) this.onTraffic(Math.max(read - before.read, 0), Math.max(written - before.written, 0));
    return { hasRead, hasWritten };
  }

  #ping(): void {
    if (this.#session.destroyed) return;
    this.#session.ping((error, durationMs) => {
      if (!error) this.roundTripMs = Math.min(this.roundTripMs ?? durationMs, durationMs);
    });
  }

  /** Timers run before sockets are read, and immediates after that. */
  #closeUnlessHeard(): void {
    setImmediate(() => {
      if (this.#session.destroyed || this.#socket.bytesRead > this.#counted.read) return;
      this.timedOut = true;
      // A graceful close would wait for the peer to take what is still unsent.
      (this.#tcp ?? this.#session).destroy();
    });
  }
}

const lines = new WeakMap<Http2Session, Line>();

type Listener = (line: Line, headers: IncomingHttpHeaders, session: Http2Session) => void;

/**
 * Tells of the line of each call that this process serves, or makes to a hub, until the function that it returns is
 * called. grpc-js does not show its connections, but Node announces every HTTP/2 stream.
 */
export function onCall(side: "client" | "server", listener: Listener): () => void {
  const announce = (message: unknown): void => {
    const { stream, headers } = message as { stream: Http2Stream; headers: IncomingHttpHeaders };
    const { session } = stream;
    if (!session?.socket || (side === "client" && !headers[":path"]?.startsWith("/towline."))) return;
    const line = lines.get(session) ?? new Line(session);
    lines.set(session, line);
    listener(line, headers, session);
  };
  const channel = `http2.${side}.stream.created`;
  subscribe(channel, announce);
  return () => void unsubscribe(channel, announce);
}

let isWatchingCalls = false;

/** From now on, this process's calls to a hub fail once the hub has fallen silent. */
export function watchCallsToHubs(): void {
  if (isWatchingCalls) return;
  isWatchingCalls = true;
  onCall("client", (line) => {
    if (!line.isWatched) line.watch(CALLER);
  });
}
