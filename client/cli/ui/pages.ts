// The answers to plain HTTP requests: the page's files, and the refusals.

import { readdir, readFile } from "node:fs/promises";
import type { IncomingHttpHeaders } from "node:http";
import { extname, join } from "node:path";
import { type Admission, LINK_PATH } from "./admission.ts";
import { KEY_NAME } from "./wire.ts";

export interface PageRequest {
  readonly method: string | undefined;
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
}

export interface Reply {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string | Buffer;
}

const HTML = "text/html; charset=utf-8";
const TYPES: Readonly<Record<string, string>> = {
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

/** Every answer has these. The page runs only its own files, and cannot turn text into markup. */
export const GUARD_HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join("; "),
  "cache-control": "no-store",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

const GET_A_LINK =
  "Press Enter in the terminal where <code>towline ui</code> runs, and open the new link that it prints.";

/** `title` and `advice` are markup, so they never hold anything from the request. */
export function refusal(status: number, title: string, advice: string): Reply {
  const head = `<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">`;
  const body = `<!doctype html><html lang="en">${head}<title>Towline</title><main><h1>${title}</h1><p>${advice}</p></main>`;
  return { status, headers: { "content-type": HTML }, body };
}

async function enter({ url, headers }: PageRequest, admission: Admission, webDir: string): Promise<Reply> {
  const page = await readFile(join(webDir, "index.html"), "utf8");
  const cookie = admission.redeem(url);
  if (cookie) {
    const body = page.replace("</head>", `<meta name="${KEY_NAME}" content="${admission.key}"></head>`);
    return { status: 200, headers: { "content-type": HTML, "set-cookie": cookie }, body };
  }
  if (admission.hasCookie(headers)) return { status: 303, headers: { location: "/" }, body: "" };
  return refusal(403, "This link has been used, or has expired", GET_A_LINK);
}

export async function replyTo(request: PageRequest, admission: Admission, webDir: string): Promise<Reply> {
  const { method, url, headers } = request;
  if (!admission.isOwnOrigin(headers)) {
    return refusal(403, "This page is served only at its own address", `That is ${admission.origin}.`);
  }
  if (method !== "GET") return { status: 405, headers: { allow: "GET" }, body: "" };
  if (url.pathname === LINK_PATH) return enter(request, admission, webDir);
  if (!admission.hasCookie(headers)) {
    // A browser holds the cookie back when a link on another site leads here, and sends it after a click on this page.
    return headers["sec-fetch-site"] === "cross-site"
      ? refusal(401, "Another site has sent you to Towline", `<a href="">Open this address</a>`)
      : refusal(401, "This browser has not been let in", `${GET_A_LINK} Then open this address again.`);
  }
  // Any address but a file's own is a screen's.
  const file = (await readdir(webDir)).find((name) => url.pathname === `/${name}`) ?? "index.html";
  return {
    status: 200,
    headers: { "content-type": TYPES[extname(file)] ?? HTML },
    body: await readFile(join(webDir, file)),
  };
}
