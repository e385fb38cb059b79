/** How a caller is told why a request was refused or cut short, in a form that Kubernetes' clients print. */

import { groupHeaders, type ProxyError, type RequestHead, type ResponseHead } from "../../../kube/api/proxy.ts";

const REASONS: Readonly<Record<number, string>> = {
  400: "BadRequest",
  401: "Unauthorized",
  403: "Forbidden",
  404: "NotFound",
  405: "MethodNotAllowed",
  429: "TooManyRequests",
  503: "ServiceUnavailable",
  504: "Timeout",
};
const LINE_FEED = 0x0a;
const MAX_CLOSE_REASON_BYTES = 123;

export function statusOf({ code, message }: ProxyError): object {
  return { kind: "Status", apiVersion: "v1", metadata: {}, status: "Failure", message, reason: REASONS[code], code };
}

export function refusalHeaders({ code, message }: ProxyError, target = ""): Record<string, string> {
  // client-go does not read the body of a failed discovery, which is kubectl's first request. It does print a warning.
  const isDiscovery = /^\/(api|apis|version)\/?(\?|$)/.test(target);
  return {
    "content-type": "application/json",
    ...(code === 429 && { "retry-after": "1" }),
    ...(isDiscovery && { warning: `299 - ${JSON.stringify(message.replace(/[^ -~]/g, "?"))}` }),
  };
}

/** Follows a response's body, so that a last message can be added where it does not land inside another. */
export interface Ending {
  see(data: Buffer): void;
  /** Undefined where the body has no place for one. */
  lastWords(error: ProxyError): Buffer | undefined;
}

function afterLine(format: (error: ProxyError) => string): Ending {
  let isBetweenLines = true;
  return {
    see(data) {
      isBetweenLines = data.at(-1) === LINE_FEED;
    },
    lastWords: (error) => (isBetweenLines ? Buffer.from(`${format(error)}\n`) : undefined),
  };
}

/** The length of the payload that follows a server's frame header, or undefined while the header is incomplete. */
function payloadLength(header: readonly number[]): number | undefined {
  const [, second, ...extended] = header;
  if (second === undefined) return undefined;
  const length = second & 0x7f;
  if (length < 126) return length;
  return extended.length === (length === 126 ? 2 : 8) ? extended.reduce((sum, byte) => sum * 256 + byte) : undefined;
}

/** A Close frame (RFC 6455, 5.5.1) with the status 1011, which says that the server could not go on. */
function afterFrame(): Ending {
  let header: number[] = [];
  let left = 0;
  return {
    see(data) {
      for (let at = 0; at < data.length; ) {
        const skipped = Math.min(left, data.length - at);
        left -= skipped;
        at += skipped;
        if (at === data.length) return;
        header.push(data.readUInt8(at++));
        const length = payloadLength(header);
        if (length !== undefined) [header, left] = [[], length];
      }
    },
    lastWords({ message }) {
      if (left > 0 || header.length > 0) return undefined;
      const reason = Buffer.alloc(MAX_CLOSE_REASON_BYTES);
      const length = reason.write(message);
      return Buffer.concat([Buffer.from([0x88, length + 2, 0x03, 0xf3]), reason.subarray(0, length)]);
    },
  };
}

/** A WebSocket, a watch in JSON and a followed log can take a last message. Any other body is only cut off. */
export function endingFor({ target, upgrade }: RequestHead, { code, headers }: ResponseHead): Ending | undefined {
  if (code === 101) return upgrade.toLowerCase() === "websocket" ? afterFrame() : undefined;
  const { "content-type": [type = ""] = [], "content-encoding": encoding } = groupHeaders(headers);
  if (code !== 200 || encoding) return undefined;
  if (/[?&]watch=(true|1)(&|$)/.test(target) && type.startsWith("application/json")) {
    return afterLine((error) => JSON.stringify({ type: "ERROR", object: statusOf(error) }));
  }
  const isFollowedLog = /\/log\?(.*&)?follow=(true|1)(&|$)/.test(target);
  return isFollowedLog ? afterLine(({ message }) => `towline: ${message}`) : undefined;
}
