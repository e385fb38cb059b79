import { type Line, onCall } from "../../kube/api/line.ts";
import { CALLER_PATIENCE } from "../timings.ts";

/** The connections on which this replica serves gRPC. Each is watched, and an agent's stream sets its own timings. */
export class Lines {
  readonly #byPeer = new Map<string, Line>();
  readonly close: () => void;

  constructor() {
    this.close = onCall("server", (line, _headers, session) => {
      const peer = `${session.socket.remoteAddress}:${session.socket.remotePort}`;
      if (this.#byPeer.get(peer) === line) return;
      this.#byPeer.set(peer, line);
      session.once("close", () => this.#byPeer.get(peer) === line && this.#byPeer.delete(peer));
      if (!line.isWatched) line.watch(CALLER_PATIENCE);
    });
  }

  /** Undefined once the connection has closed. */
  of(call: { getPeer(): string }): Line | undefined {
    return this.#byPeer.get(call.getPeer());
  }
}
