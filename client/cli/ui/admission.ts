import { randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { LRUCache } from "lru-cache";

export const LINK_PATH = "/enter";
const LINK_LIFE_MS = 3_600_000;
const MAX_LINKS = 16;

const newSecret = (): string => randomBytes(24).toString("base64url");

function isSame(given: string | null, secret: string): boolean {
  const [a, b] = [Buffer.from(given ?? ""), Buffer.from(secret)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/**
 * Who may come in. A link works once, and gives the browser a cookie and a key. The cookie opens the page's files.
 * A browser sends it to every port of the host, so the socket also needs the key, which only this origin can read.
 */
export class Admission {
  readonly origin: string;
  readonly key = newSecret();
  readonly #cookie = newSecret();
  readonly #cookieName: string;
  readonly #hosts: readonly string[];
  readonly #links = new LRUCache<string, true>({ max: MAX_LINKS, ttl: LINK_LIFE_MS, perf: performance });

  constructor(port: number) {
    this.origin = `http://127.0.0.1:${port}`;
    this.#hosts = [this.origin, `http://localhost:${port}`].map((origin) => new URL(origin).host);
    this.#cookieName = `towline-${port}`;
  }

  newLink(): string {
    const code = newSecret();
    this.#links.set(code, true);
    return `${this.origin}${LINK_PATH}?code=${code}`;
  }

  /** Uses a link up, and returns the Set-Cookie header. Undefined for a link that is unknown, used or too old. */
  redeem(url: URL): string | undefined {
    const code = url.searchParams.get("code") ?? "";
    if (!this.#links.has(code)) return undefined;
    this.#links.delete(code);
    return `${this.#cookieName}=${this.#cookie}; Path=/; HttpOnly; SameSite=Strict`;
  }

  /** False where another site has pointed its own name at loopback, or calls from a page of its own. */
  isOwnOrigin({ host = "", origin }: IncomingHttpHeaders): boolean {
    return this.#hosts.includes(host) && (origin === undefined || origin === `http://${host}`);
  }

  hasCookie({ cookie = "" }: IncomingHttpHeaders): boolean {
    return cookie.split(";").some((pair) => isSame(pair.trim(), `${this.#cookieName}=${this.#cookie}`));
  }

  opensSocket(url: URL, headers: IncomingHttpHeaders): boolean {
    const isFromPage = headers.origin !== undefined && this.isOwnOrigin(headers);
    return isFromPage && this.hasCookie(headers) && isSame(url.searchParams.get("key"), this.key);
  }
}
