import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { WebSocket } from "ws";
import { Admission } from "./admission.ts";
import { transformer } from "./codec.ts";
import { servePage } from "./server.ts";

const webDir = mkdtempSync(join(tmpdir(), "towline-page-"));
const stop = new AbortController();
const serve = (ports: number[]) => servePage({ ports, webDir, link: {}, lists: {} } as never, stop.signal);
let admission: Admission;
let port: number;
let cookie: string;
let key: string;

async function get(path: string, headers: Record<string, string> = {}, method = "GET") {
  const [response] = await once(request({ host: "127.0.0.1", port, path, headers, method }).end(), "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

const newLink = () => admission.newLink().slice(admission.origin.length);

async function dial(given: Record<string, string | undefined> = {}): Promise<WebSocket> {
  const { key: sent, ...headers } = JSON.parse(JSON.stringify({ key, cookie, origin: admission.origin, ...given }));
  const socket = new WebSocket(`ws://127.0.0.1:${port}/socket${sent ? `?key=${sent}` : ""}`, { headers });
  await once(socket, "open");
  return socket;
}

beforeAll(async () => {
  writeFileSync(join(webDir, "index.html"), "<head></head>the page");
  writeFileSync(join(webDir, "main.js"), "the script");
  admission = await serve([0]);
  port = Number(new URL(admission.origin).port);
  const { headers, body } = await get(newLink());
  cookie = headers["set-cookie"][0].split(";")[0];
  key = /content="(.+?)"/.exec(body)?.[1] as string;
});

afterAll(() => {
  stop.abort();
  rmSync(webDir, { recursive: true });
});

test("a link admits once, and then says how to get another", async () => {
  const link = newLink();
  expect((await get(link, {}, "HEAD")).status).toBe(405);
  expect((await get(link, { host: "other.example" })).status).toBe(403);
  expect((await get(link)).headers["set-cookie"]).toEqual([`${cookie}; Path=/; HttpOnly; SameSite=Strict`]);

  const again = await get(link);
  expect(again).toMatchObject({ status: 403, body: expect.stringContaining("Press Enter") });
  expect(again.headers["set-cookie"]).toBeUndefined();
  expect(await get(link, { cookie })).toMatchObject({ status: 303, headers: { location: "/" }, body: "" });
});

test("a link expires after an hour", () => {
  const own = new Admission(1);
  const link = new URL(own.newLink());
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 3_601_000);
  expect(own.redeem(link)).toBeUndefined();
  clock.mockRestore();
});

test.each([
  ["/", "<head></head>the page", "text/html"],
  ["/workloads/shop/Deployment.apps/web.js?tab=logs", "<head></head>the page", "text/html"],
  ["/../../package.json", "<head></head>the page", "text/html"],
  ["/main.js", "the script", "text/javascript"],
])("%s is served only with the cookie, and never holds the key", async (path, body, type) => {
  const served = await get(path, { cookie: `other=1; ${cookie}` });
  expect(served).toMatchObject({ status: 200, body, headers: { "content-type": expect.stringContaining(type) } });
  for (const reply of [served, await get(path)]) {
    expect(reply.headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  }
  expect((await get(path)).status).toBe(401);
  expect((await get(path, { cookie: `${cookie.slice(0, -1)}é` })).status).toBe(401);
});

test("the page is served under localhost, and under no other name or origin", async () => {
  expect((await get("/", { cookie, host: `localhost:${port}` })).status).toBe(200);
  expect((await get("/", { cookie, host: `other.example:${port}` })).status).toBe(403);
  expect((await get("/", { cookie, origin: "http://127.0.0.1:1" })).status).toBe(403);
});

test.each([
  { key: undefined },
  { key: "wrong" },
  { cookie: undefined },
  { origin: undefined },
  { origin: "null" },
  { origin: "http://127.0.0.1:1" },
  { origin: "http://other.example", host: "other.example" },
])("the socket is refused with %o", async (given) => {
  await expect(dial(given)).rejects.toThrow("403");
});

test("the page's own socket is answered, and bad input is refused by name", async () => {
  const socket = await dial();
  const params = { path: "session.may", input: transformer.serialize([{ verb: "get" }]) };
  socket.send(JSON.stringify({ id: 1, method: "query", params }));
  const [answer] = await once(socket, "message");
  expect(transformer.deserialize(JSON.parse(answer).error)).toMatchObject({
    data: { problem: { kind: "failed", message: expect.stringContaining("/0/resource") } },
  });
});

test("a port that is taken gives way to the next, or is named", async () => {
  expect((await serve([port, 0])).origin).not.toBe(admission.origin);
  await expect(serve([port])).rejects.toThrow(`port ${port} is in use`);
});
