import * as fc from "fast-check";
import { expect, test } from "vitest";
import { forwardingUrl, parseProxy, proxyFor } from "./proxies.ts";

const HUB = new URL("https://hub.example.com:8443");
const isProxied = (address: string, NO_PROXY: string) =>
  proxyFor(new URL(`https://${address}`), undefined, { HTTPS_PROXY: "proxy:3128", NO_PROXY }) !== undefined;

test.each([
  [{}, undefined],
  [{ HTTPS_PROXY: "upper" }, "upper"],
  [{ https_proxy: "lower" }, "lower"],
  [{ HTTPS_PROXY: "upper", https_proxy: "lower" }, "upper"],
  [{ HTTPS_PROXY: "", https_proxy: "lower" }, "lower"],
  [{ HTTP_PROXY: "plain", ALL_PROXY: "all", grpc_proxy: "grpc" }, undefined],
  [{ HTTPS_PROXY: "upper", no_proxy: "example.com" }, undefined],
  [{ HTTPS_PROXY: "upper", NO_PROXY: "other", no_proxy: "example.com" }, "upper"],
  [{ HTTPS_PROXY: "ftp://unusable", NO_PROXY: "*" }, undefined],
])("%j leads through %s", (env, host) => {
  expect(proxyFor(HUB, undefined, env)?.host).toBe(host);
});

test("a server without TLS takes HTTP_PROXY, and proxy-url holds for every address", () => {
  const env = { HTTP_PROXY: "plain", HTTPS_PROXY: "secure" };
  expect(proxyFor(new URL("http://api.test"), undefined, env)?.host).toBe("plain");
  expect(proxyFor(new URL("https://127.0.0.1"), "own", { ...env, NO_PROXY: "*" })?.host).toBe("own");
});

test.each([
  ["localhost", ""],
  ["127.8.9.1:6443", ""],
  ["[::1]", ""],
  ["[::ffff:127.0.0.1]", ""],
  ["hub.example.com", "*"],
  ["10.1.2.3", "a, * ,b"],
  ["hub.example.com", "example.com"],
  ["example.com", "other,EXAMPLE.com,"],
  ["Hub.Example.com", ".example.com"],
  ["hub.example.com", "*.example.com"],
  ["hub.example.com", "example.com:443"],
  ["10.1.2.3", "10.1.2.3"],
  ["10.1.2.3:6443", "10.1.2.3:6443"],
  ["10.1.2.3", "10.9.9.9/8"],
  ["[fd00::1]", "fd00::/8"],
  ["[fd00::1]", "fd00:0::1"],
  ["[fd00::1]:6443", "[fd00::1]:6443"],
])("%s is reached directly under NO_PROXY=%s", (address, exempt) => {
  expect(isProxied(address, exempt)).toBe(false);
});

test.each([
  ["hub.example.com", "other,"],
  ["hub.example.com", " , ,:443"],
  ["hub.example.com", "ample.com"],
  ["example.com", ".example.com"],
  ["example.com", "*.example.com"],
  ["hub.example.com", "hub.*"],
  ["hub.example.com", "a example.com"],
  ["hub.example.com", "example.com:8443"],
  ["hub.example.com", "0.0.0.0/0"],
  ["localhost.example.com", ""],
  ["110.1.2.3", "10.1.2.3"],
  ["10.1.2.3", ".2.3"],
  ["10.1.2.3", "10.1.2.3:6443"],
  ["10.1.2.3", "10.1.3.0/24,10.0.0.0/33,::/0"],
  ["[fe00::1]", "fd00::/8,0.0.0.0/0"],
])("%s is proxied under NO_PROXY=%s", (address, exempt) => {
  expect(isProxied(address, exempt)).toBe(true);
});

test("no entry of NO_PROXY is an error, or undoes another", () => {
  const entry = fc.string({ unit: fc.constantFrom(..."10.:/[]*% af", "::", "10.0.0.1", "fe80::1%eth0") });
  fc.assert(
    fc.property(entry, fc.constantFrom("hub.test", "10.1.2.3", "[fd00::1]"), (text, address) => {
      expect(isProxied(address, `${text},hub.test,10.0.0.0/8,fd00::/8`)).toBe(false);
    }),
    { seed: 1, numRuns: 1_000 },
  );
});

test.each([
  ["proxy:3128", { scheme: "http", host: "proxy", port: 3128, login: undefined }],
  ["HTTP://proxy/\r\n", { scheme: "http", host: "proxy", port: 80 }],
  ["https://[fd00::1]", { scheme: "https", host: "fd00::1", port: 443 }],
  ["socks5h://proxy", { scheme: "socks5", port: 1080 }],
  [
    "corp%5Cann:p%40ss@proxy:8080",
    { login: { user: "corp\\ann", password: "p@ss" }, label: "the proxy http://proxy:8080 (X)" },
  ],
])("%j is a proxy", (text, expected) => {
  expect(parseProxy(text, "X")).toMatchObject(expected);
});

test.each([
  "ftp://ann:hunter2@proxy",
  "http://ann:hunter2@",
  "http://ann:hunter2@proxy:port",
  "http://ann:hunter2%@proxy",
  "http://hunter2:12#3@proxy",
])("%s is refused, and not quoted", (text) => {
  const choose = () => proxyFor(HUB, undefined, { https_proxy: text });
  expect(choose).toThrow(/^https_proxy is not a usable proxy URL: (?!.*hunter2)/);
});

test("only a request without TLS is handed whole to a proxy, and only to one that speaks HTTP", () => {
  const [plain, proxy] = [new URL("http://api.test"), parseProxy("a:b%2F@proxy", "X")];
  expect(forwardingUrl(plain, proxy)).toBe("http://a:b%2F@proxy:80");
  expect([forwardingUrl(HUB, proxy), forwardingUrl(plain, parseProxy("socks5://proxy", "X"))]).toEqual([
    undefined,
    undefined,
  ]);
});
