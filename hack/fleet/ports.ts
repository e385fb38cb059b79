import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

export const LOOPBACK = "127.0.0.1";

// Below the range that Linux and macOS give to outgoing connections, so that none takes a port during a restart.
const LOWEST_PORT = 15_000;
const HIGHEST_PORT = 29_999;
const ATTEMPTS = 200;

/**
 * A free loopback TCP port that no other fleet will pick while this process lives.
 * The claim is a UDP socket of the same number: it leaves TCP to the server, and the kernel drops it when we exit.
 */
export async function reservePort(): Promise<number> {
  let cause: unknown;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = randomInt(LOWEST_PORT, HIGHEST_PORT + 1);
    const claim = createSocket("udp4");
    try {
      await once(claim.bind(port, LOOPBACK), "listening");
      const probe = createServer().listen(port, LOOPBACK);
      await once(probe, "listening");
      await once(probe.close(), "close");
      claim.unref();
      return port;
    } catch (error) {
      claim.close();
      cause = error;
    }
  }
  throw new Error(`found no free port on ${LOOPBACK} from ${LOWEST_PORT} to ${HIGHEST_PORT}`, { cause });
}

/** A reserved port as host:port. */
export async function reserveAddress(): Promise<string> {
  return `${LOOPBACK}:${await reservePort()}`;
}
