import {
  checkForm,
  type Header,
  isRead,
  ProxyError,
  type ProxyMode,
  passedRequestHeaders,
  type RequestHead,
} from "../../kube/api/proxy.ts";

/** What the member's admin has chosen. */
export interface ProxySettings {
  readonly proxyMode: ProxyMode;
  /** Comes before the name of each user and group of the hub. */
  readonly proxyPrefix: string;
}

const RESERVED = "system:";
/** These lead into a container, a node or a Service, where even a GET can change things. */
const CONNECTING = ["exec", "attach", "portforward", "proxy"];

export function prefixProblem(prefix: string): string | undefined {
  if (prefix.startsWith(RESERVED)) return `must not start with "${RESERVED}"`;
  return /^[\w.:@/-]{0,63}$/.test(prefix) ? undefined : "may have at most 63 letters, digits and _ . : @ / -";
}

/** Reads a path as the API server does: /api/VERSION or /apis/GROUP/VERSION, [namespaces/NAME,] type, name, subresource. */
function connects(segments: readonly string[]): boolean {
  if (segments[0] !== "api" && segments[0] !== "apis") return false;
  let rest = segments.slice(segments[0] === "api" ? 2 : 3);
  if (rest[0] === "proxy") return true;
  if (rest[0] === "watch") rest = rest.slice(1);
  if (rest[0] === "namespaces" && rest.length > 2) rest = rest.slice(2);
  return CONNECTING.includes(rest[2] ?? "");
}

/** A server trims a header, so " system:admin" would arrive as a reserved name. */
function isPassable(name: string): boolean {
  return name !== "" && name === name.trim() && !/\p{Cc}/u.test(name) && !name.startsWith(RESERVED);
}

/** Node writes a header's characters as single bytes, and the API server reads UTF-8. */
function header(name: string, text: string): Header {
  return { name, value: Buffer.from(text).toString("latin1") };
}

function impersonation({ user, groups }: RequestHead, prefix: string): Header[] {
  if (user === "" || !isPassable(prefix + user)) {
    const why = `it must not start with "${RESERVED}", start or end with a space, or hold a control character`;
    throw new ProxyError(403, `the agent does not act as ${JSON.stringify(prefix + user)}: ${why}`);
  }
  const passed = groups.filter((group) => isPassable(group) && isPassable(prefix + group));
  return [
    header("impersonate-user", prefix + user),
    ...passed.map((group) => header("impersonate-group", prefix + group)),
  ];
}

/**
 * The headers with which a request goes to the API server. Throws a ProxyError where it may not go. The hub has made
 * some of these checks too, but the member does not rely on it.
 */
export function admitRequest(request: RequestHead, { proxyMode, proxyPrefix }: ProxySettings): Header[] {
  if (proxyMode === "off") {
    throw new ProxyError(
      403,
      "the proxy is off; the cluster's admin can set proxy.mode to read or full in the agent's chart",
    );
  }
  const segments = checkForm(request);
  if (proxyMode === "read" && (!isRead(request) || connects(segments))) {
    throw new ProxyError(
      403,
      "the proxy only reads; the cluster's admin can set proxy.mode to full in the agent's chart",
    );
  }
  const headers = [...passedRequestHeaders(request.headers), ...impersonation(request, proxyPrefix)];
  if (request.upgrade) return [...headers, header("connection", "Upgrade"), header("upgrade", request.upgrade)];
  return request.hasBody ? [...headers, header("transfer-encoding", "chunked")] : headers;
}
