import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { clusterNameProblem } from "../../../kube/api/keys.ts";
import {
  checkForm,
  type Header,
  isRead,
  ProxyError,
  passedRequestHeaders,
  passedResponseHeaders,
  type RequestHead,
  type ResponseHead,
  segmentsOf,
  VERBS,
} from "../../../kube/api/proxy.ts";
import { type Attributes, access, type User } from "../../server/callers.ts";

/** A request as it reached the hub. */
export interface Received {
  readonly method: string;
  readonly url: string;
  readonly headers: readonly Header[];
  readonly upgrade: string;
}

export interface Route {
  readonly cluster: string;
  /** The path at the member's API server, with its query. */
  readonly target: string;
}

/** Undefined unless the URL is below /clusters/NAME. */
export function routeOf(url: string): Route | undefined {
  const [, cluster, path, query = ""] = /^\/clusters\/([^/?]+)([^?]*)(\?.*)?$/.exec(url) ?? [];
  return cluster && !clusterNameProblem(cluster) ? { cluster, target: (path || "/") + query } : undefined;
}

/** What goes to the agent. Throws a ProxyError for a request that may not. */
export function headFor({ method, headers, upgrade }: Received, { target }: Route, user: User): RequestHead {
  // Ignoring them would run the request with other rights than the caller meant.
  if (headers.some(({ name }) => name.startsWith("impersonate-"))) {
    throw new ProxyError(403, "impersonation (--as) is not passed on to a cluster, since the agent acts as you there");
  }
  checkForm({ method, target, upgrade });
  const hasBody = headers.some(
    ({ name, value }) => name === "transfer-encoding" || (name === "content-length" && Number(value) > 0),
  );
  const caller = { user: user.username, groups: [...user.groups] };
  return { ...caller, method, target, upgrade, hasBody, headers: passedRequestHeaders(headers) };
}

/** An upgrade counts as `create`, as at the API server: kubectl's exec over WebSocket is a GET. */
export function rightFor(cluster: string, head: RequestHead): Attributes {
  const verb = isRead(head) ? "get" : head.upgrade ? "create" : (VERBS.get(head.method) ?? "create");
  return { ...access(verb, CLUSTERS, { name: cluster }), subresource: "proxy" };
}

/**
 * The headers for the caller. Throws a ProxyError for a response that does not fit the request. A redirect stays within
 * the cluster, because kubectl would follow it anywhere with the caller's token.
 */
export function responseHeaders(cluster: string, upgrade: string, { code, headers }: ResponseHead): Header[] {
  if (code === 101 ? !upgrade : code < 200 || code > 599) {
    throw new ProxyError(502, `the agent answered with the status ${code}`);
  }
  const passed = passedResponseHeaders(headers).flatMap(({ name, value }) => {
    if (/[^\t\x20-\x7e\x80-\xff]/.test(value)) return [];
    if (name !== "location") return { name, value };
    return segmentsOf(value) ? { name, value: `/clusters/${cluster}${value}` } : [];
  });
  const own: Record<string, string> =
    code === 101
      ? { connection: "Upgrade", upgrade }
      : // All clusters share one origin, so a page from one must not run as that origin in a browser.
        { "content-security-policy": "sandbox", "x-content-type-options": "nosniff" };
  return [...passed, ...Object.entries(own).map(([name, value]) => ({ name, value }))];
}
