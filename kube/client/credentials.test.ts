import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { connect } from "../program/run.ts";
import { CredentialSource } from "./credentials.ts";

const dir = mkdtempSync(join(tmpdir(), "credentials-"));
afterAll(() => rmSync(dir, { recursive: true }));

const tokenFile = join(dir, "token");
writeFileSync(tokenFile, "hunter2\n");
const pluginMark = join(dir, "plugin-ran");
const plugin = `fs.writeFileSync(process.argv[1], ""); console.log('{"status": {"token": "hunter2"}}')`;
const TOKEN_USERS = [
  ["a token", { token: "hunter2" }],
  ["a token file", { tokenFile }],
  ["an exec plugin", { exec: { command: process.execPath, args: ["-e", plugin, pluginMark] } }],
];

/** A server without TLS, and a kubeconfig that names it. */
async function plainServer(user, { status = 200, scheme = "http://" } = {}) {
  const requests: IncomingHttpHeaders[] = [];
  const server = createServer((request, reply) => {
    requests.push(request.headers);
    reply.writeHead(status, { connection: "close" }).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const kubeconfig = join(dir, "kubeconfig");
  const config = {
    "current-context": "plain",
    contexts: [{ name: "plain", context: { cluster: "plain", user: "plain" } }],
    clusters: [{ name: "plain", cluster: { server: `${scheme}127.0.0.1:${server.address().port}` } }],
    users: [{ name: "plain", user }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  return { kubeconfig, requests };
}

test.each(TOKEN_USERS)("%s is used for an https server", async (_, user) => {
  onTestFinished(() => rmSync(pluginMark, { force: true }));
  const source = new CredentialSource({ cluster: { server: "https://east.test" }, user });
  expect(await source.get()).toMatchObject({ authorization: "Bearer hunter2" });
});

test.each([
  ...TOKEN_USERS,
  ["a password", { username: "admin", password: "hunter2" }],
  ["a password in the URL", {}, "http://admin:hunter2@"],
  ["a token, where the scheme is in capitals,", { token: "hunter2" }, "HTTP://"],
])("%s is not sent to an http server", async (...[, user, scheme]) => {
  const { kubeconfig, requests } = await plainServer(user, { scheme });
  await connect({ kubeconfig }, "test");

  expect(requests).toHaveLength(1);
  expect(requests[0]).not.toHaveProperty("authorization");
  expect(existsSync(pluginMark)).toBe(false);
});

test("says why an http server got no credentials, if it wants some", async () => {
  const { kubeconfig, requests } = await plainServer({ token: "hunter2" }, { status: 401 });
  await expect(connect({ kubeconfig }, "test")).rejects.toThrow("wants credentials, which are sent only over https");
  expect(JSON.stringify(requests)).not.toContain("hunter2");
});
