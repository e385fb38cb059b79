/** How long a message may queue on the link behind those before it. The window grows until they do. */
const QUEUE_MS = 400;
/** After this long without a message, the link may be another, and the window starts small again. */
const IDLE_MS = 5_000;
export const WINDOW_BYTES = { least: 8 * 2 ** 10, first: 16 * 2 ** 10, most: 4 * 2 ** 20 } as const;
/** So many times over, at most, can the window grow in one round trip. */
const GROWTH = 3;

interface Probe {
  readonly id: number;
  readonly atMs: number;
  /** All bytes sent before it, and how many of them were still on their way. */
  readonly sent: number;
  readonly inFlight: number;
}

/**
 * How many bytes may be on their way: what the link delivers in one round trip and `QUEUE_MS`. Anything more would only
 * lie in a buffer, where nothing can overtake it. The sender puts probes among its messages, and the time that each
 * takes to be confirmed gives the link's rate and delay.
 */
export class SendWindow {
  #bytes: number = WINDOW_BYTES.first;
  #sent = 0;
  #probed = 0;
  #delivered = 0;
  #activeMs = 0;
  #roundTripMs = Number.POSITIVE_INFINITY;
  #lastId = 0;
  readonly #probes: Probe[] = [];

  get bytes(): number {
    return this.#bytes;
  }

  get isOpen(): boolean {
    // Only a receipt opens the window, so it stays open until a probe is on its way.
    return this.#sent - this.#delivered < this.#bytes || this.#probes.length === 0;
  }

  /** Counts a message. Returns whether a probe should follow it. */
  send(bytes: number, nowMs: number): boolean {
    if (this.#probes.length === 0 && nowMs - this.#activeMs > IDLE_MS) {
      this.#bytes = Math.min(this.#bytes, WINDOW_BYTES.first);
      this.#delivered = this.#probed = this.#sent;
    }
    this.#activeMs = nowMs;
    this.#sent += bytes;
    return this.#sent - this.#probed >= this.#bytes / 4;
  }

  /** Returns the probe's id, which is never zero. */
  probe(nowMs: number): number {
    this.#lastId = (this.#lastId % 0xffff_ffff) + 1;
    this.#probed = this.#sent;
    this.#probes.push({ id: this.#lastId, atMs: nowMs, sent: this.#sent, inFlight: this.#sent - this.#delivered });
    return this.#lastId;
  }

  /** A receipt stands for the probes before it too. */
  confirm(id: number, nowMs: number): void {
    const probe = this.#probes.splice(0, this.#probes.findIndex((each) => each.id === id) + 1).at(-1);
    if (!probe) return;
    this.#delivered = probe.sent;
    this.#activeMs = nowMs;
    const tookMs = Math.max(nowMs - probe.atMs, 1);
    // With so little on its way, a slow answer shows that the route has become longer, not that we have filled it.
    const isLeast = this.#bytes === WINDOW_BYTES.least && probe.inFlight <= 2 * WINDOW_BYTES.least;
    this.#roundTripMs = isLeast ? tookMs : Math.min(this.#roundTripMs, tookMs);
    const headroom = (this.#roundTripMs + QUEUE_MS) / tookMs;
    const fits = probe.inFlight * Math.min(headroom, GROWTH);
    // A quick answer is no reason to shrink, even if little was sent, and a slow one is no reason to grow.
    const bytes = headroom >= 1 ? Math.max(this.#bytes, fits) : Math.min(this.#bytes, fits);
    this.#bytes = Math.round(Math.min(Math.max(bytes, WINDOW_BYTES.least), WINDOW_BYTES.most));
  }
}
