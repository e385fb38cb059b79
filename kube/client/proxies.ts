// Which proxy leads to a server. The rules are kubectl's, which has them from Go's httpproxy package. The matchers of
// grpc-js, undici and proxy-from-env each differ from those, so ranges are left to Node's BlockList and names are
// compared here.

import { BlockList, isIP } from "node:net";

/** A host, without brackets, and a port. */
export interface Target {
  readonly host: string;
  readonly port: number;
}

export interface ProxyServer extends Target {
  readonly scheme: "http" | "https" | "socks5";
  readonly login?: { readonly user: string; readonly password: string } | undefined;
  /** For messages: where it is and which setting named it, and never its password. */
  readonly label: string;
}

const SCHEMES: Readonly<Record<string, ProxyServer["scheme"]>> = {
  "http:": "http",
  "https:": "https",
  "socks5:": "socks5",
  "socks5h:": "socks5",
};
const DEFAULT_PORTS = { http: 80, https: 443, socks5: 1080 };
const LOOPBACK = ["127.0.0.0/8", "::1"];

export function targetOf(url: URL): Target {
  const scheme = SCHEMES[url.protocol] ?? "https";
  return { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port) || DEFAULT_PORTS[scheme] };
}

export function authorityOf({ host, port }: Target): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** `setting` says where the text comes from. An error does not quote the text, which may hold a password. */
export function parseProxy(text: string, setting: string): ProxyServer {
  const unusable = (why: string): Error => new Error(`${setting} is not a usable proxy URL: ${why}`);
  const url = URL.parse(text.includes("://") ? text : `http://${text.trim()}`);
  const malformed = "expected http://[USER:PASSWORD@]HOST:PORT, with any / ? # or % in the password percent-encoded";
  // An @ after the host means that the start of a password was taken for the port.
  if (!url?.hostname || `${url.pathname}${url.search}${url.hash}`.includes("@")) throw unusable(malformed);
  const scheme = SCHEMES[url.protocol];
  if (!scheme) throw unusable("its scheme must be http, https or socks5");
  const target = targetOf(url);
  try {
    const [user, password] = [decodeURIComponent(url.username), decodeURIComponent(url.password)];
    const login = user || password ? { user, password } : undefined;
    return { ...target, scheme, login, label: `the proxy ${scheme}://${authorityOf(target)} (${setting})` };
  } catch {
    throw unusable(malformed);
  }
}

function inRange(address: string, network: string, bits: number | undefined): boolean {
  const familyOf = (ip: string): "ipv4" | "ipv6" => (isIP(ip) === 4 ? "ipv4" : "ipv6");
  const most = isIP(network) === 4 ? 32 : 128;
  // BlockList would find every IPv4 address in ::/0.
  if (!isIP(address) || isIP(address) < isIP(network) || (bits ?? most) > most) return false;
  const range = new BlockList();
  range.addSubnet(network, bits ?? most, familyOf(network));
  return range.check(address, familyOf(address));
}

/** Whether one entry of NO_PROXY covers a target. An entry that makes no sense covers nothing. */
function covers(entry: string, { host, port }: Target): boolean {
  if (entry === "*") return true;
  const [, network = "", bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (isIP(network)) return inRange(host, network, Number(bits));
  const [, bracketed, plain, onlyPort] = /^(?:\[(.+)\]|([^:]*)):(\d*)$/.exec(entry) ?? [];
  const name = bracketed ?? plain ?? entry;
  if (!name || (onlyPort && onlyPort !== String(port))) return false;
  if (isIP(name) || isIP(host)) return isIP(name) > 0 && inRange(host, name, undefined);
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

/**
 * The proxy for a server, or undefined where it is reached directly. `proxyUrl`, from a kubeconfig, holds for every
 * address. Throws if the proxy that applies is unusable, so that nothing goes around it unnoticed.
 */
export function proxyFor(server: URL, proxyUrl?: string, env = process.env): ProxyServer | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "proxy-url");
  const variable = (name: string): string | undefined => [name, name.toLowerCase()].find((each) => env[each]);
  const setting = variable(server.protocol === "http:" ? "HTTP_PROXY" : "HTTPS_PROXY");
  if (!setting) return undefined;
  const target = targetOf(server);
  const exempt = (env[variable("NO_PROXY") ?? "NO_PROXY"] ?? "").toLowerCase().split(",");
  if (target.host === "localhost" || [...LOOPBACK, ...exempt].some((entry) => covers(entry.trim(), target))) {
    return undefined;
  }
  return parseProxy(env[setting] ?? "", setting);
}

/** The value of a Proxy-Authorization header. */
export function authorizationFor({ login }: ProxyServer): string | undefined {
  return login && `Basic ${Buffer.from(`${login.user}:${login.password}`).toString("base64")}`;
}

/** As kubectl does, a request without TLS is handed to an HTTP proxy whole. Many allow tunnels only to TLS ports. */
export function forwardingUrl(server: URL, proxy: ProxyServer): string | undefined {
  if (server.protocol !== "http:" || proxy.scheme === "socks5") return undefined;
  const login = proxy.login && `${encodeURIComponent(proxy.login.user)}:${encodeURIComponent(proxy.login.password)}@`;
  return `${proxy.scheme}://${login ?? ""}${authorityOf(proxy)}`;
}
