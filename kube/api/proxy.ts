/** What the hub and the agent both know of the requests that pass through them to a member's API server. */

import { truncate } from "../meta/errors.ts";

/** What an agent states in its Hello if it knows channels, also while its proxy is off. */
export const PROXY_CAPABILITY = "proxy";

export const PROXY_MODES = ["off", "read", "full"] as const;
export type ProxyMode = (typeof PROXY_MODES)[number];

export interface Header {
  name: string;
  value: string;
}

/** As ProxyRequest in channel.proto. */
export interface RequestHead {
  user: string;
  groups: string[];
  method: string;
  target: string;
  headers: Header[];
  upgrade: string;
  hasBody: boolean;
}

export interface ResponseHead {
  code: number;
  headers: Header[];
}

/** Why a request is refused or cut short. The caller may read it. */
export class ProxyError extends Error {
  override readonly name = "ProxyError";
  /** An HTTP status. */
  readonly code: number;

  constructor(code: number, message: string) {
    super(truncate(message, 1_000));
    this.code = code;
  }
}

/** The methods that pass, each with the verb that it needs on `clusters/proxy`. */
export const VERBS: ReadonlyMap<string, string> = new Map([
  ["GET", "get"],
  ["HEAD", "get"],
  ["POST", "create"],
  ["PUT", "update"],
  ["PATCH", "patch"],
  ["DELETE", "delete"],
]);

const BOTH_WAYS = ["content-type", "content-encoding", "sec-websocket-protocol", "x-stream-protocol-version"];
/** Neither list has a credential or a length. Each hop frames a body afresh, so none can be misled about its end. */
const REQUEST_HEADERS = new Set([
  ...BOTH_WAYS,
  "accept",
  "accept-encoding",
  "if-none-match",
  "kubectl-command",
  "kubectl-session",
  "sec-websocket-key",
  "sec-websocket-version",
  "user-agent",
]);
const RESPONSE_HEADERS = new Set([
  ...BOTH_WAYS,
  "audit-id",
  "cache-control",
  "etag",
  "last-modified",
  "location",
  "retry-after",
  "sec-websocket-accept",
  "vary",
  "warning",
  "x-accepted-stream-protocol-versions",
]);

/** The API server also takes a bearer token in the guise of a WebSocket protocol. */
function withoutToken({ name, value }: Header): Header[] {
  if (name !== "sec-websocket-protocol") return [{ name, value }];
  const protocols = value.split(",").filter((each) => !each.includes("bearer.authorization.k8s.io"));
  return protocols.length > 0 ? [{ name, value: protocols.join(",").trim() }] : [];
}

export function passedRequestHeaders(headers: readonly Header[]): Header[] {
  return headers.filter(({ name }) => REQUEST_HEADERS.has(name)).flatMap(withoutToken);
}

export function passedResponseHeaders(headers: readonly Header[]): Header[] {
  return headers.filter(({ name }) => RESPONSE_HEADERS.has(name));
}

/** From the `headersDistinct` of a Node message. */
export function listHeaders(distinct: NodeJS.Dict<string[]>): Header[] {
  return Object.entries(distinct).flatMap(([name, values = []]) => values.map((value) => ({ name, value })));
}

/** The reverse of `listHeaders`. */
export function groupHeaders(headers: readonly Header[]): Record<string, string[]> {
  const groups = Map.groupBy(headers, ({ name }) => name);
  return Object.fromEntries([...groups].map(([name, each]) => [name, each.map(({ value }) => value)]));
}

/**
 * The segments of a target's path, decoded as the API server decodes them. Undefined for a path that two servers might
 * read differently, or that names a place outside the one where it starts.
 */
export function segmentsOf(target: string): string[] | undefined {
  if (!/^\/[\x21-\x7e]*$/.test(target) || target.includes("#")) return undefined;
  try {
    const segments = decodeURIComponent(target.replace(/\?.*/, "")).split("/").slice(1);
    if (segments.at(-1) === "") segments.pop();
    return segments.some((segment) => /^\.{0,2}$|[\\\p{Cc}]/u.test(segment)) ? undefined : segments;
  } catch {
    return undefined;
  }
}

/** Throws a ProxyError unless a request has a form that may pass. Returns the segments of its path. */
export function checkForm({ method, target, upgrade }: Pick<RequestHead, "method" | "target" | "upgrade">): string[] {
  if (!VERBS.has(method)) throw new ProxyError(405, `the method ${method} is not passed on to a cluster`);
  if (!/^(|websocket|spdy\/3\.1)$/i.test(upgrade)) {
    throw new ProxyError(400, "a connection can be upgraded only to WebSocket or SPDY/3.1");
  }
  const segments = segmentsOf(target);
  if (segments) return segments;
  throw new ProxyError(400, 'a path must be well encoded, and have no backslash and no empty, "." or ".." segment');
}

const SELF_REVIEW =
  /^\/apis\/(authorization\.k8s\.io\/v\w+\/selfsubject(access|rules)|authentication\.k8s\.io\/v\w+\/selfsubject)reviews(\?|$)/;

/** Whether a request only reads. Asking who one is, or what one may do, is a POST that stores nothing. */
export function isRead({ method, target, upgrade }: Pick<RequestHead, "method" | "target" | "upgrade">): boolean {
  return !upgrade && (VERBS.get(method) === "get" || (method === "POST" && SELF_REVIEW.test(target)));
}
