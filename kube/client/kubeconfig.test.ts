import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { inspect } from "node:util";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { messageOf } from "../meta/errors.ts";
import { loadContext } from "./kubeconfig.ts";

const dir = mkdtempSync(join(tmpdir(), "kubeconfig-"));
afterAll(() => rmSync(dir, { recursive: true }));

let files = 0;
function file(content) {
  const path = join(dir, `config-${files++}`);
  writeFileSync(path, content);
  return path;
}

const YAML = `current-context: main
contexts:
- name: main
  context: {cluster: east, user: admin, namespace: shop}
clusters:
- name: east
  cluster:
    server: https://east.test
    certificate-authority: pki/ca.crt
users:
- name: admin
  user:
    token: hunter2
`;
const JSON_TEXT = JSON.stringify(parse(YAML), null, "\t");

test.each([
  ["YAML", YAML],
  ["JSON", JSON_TEXT],
  ["CRLF", YAML.replaceAll("\n", "\r\n")],
  ["YAML with a BOM", `\ufeff${YAML}`],
  ["JSON with a BOM", `\ufeff${JSON_TEXT}`],
  ["UTF-16BE", Buffer.from(`\ufeff${YAML}`, "utf16le").swap16()],
  ["UTF-16LE", Buffer.from(`\ufeff${YAML}`, "utf16le")],
])("reads %s", async (_, content) => {
  expect(await loadContext({ kubeconfig: file(content) }, {})).toEqual({
    cluster: { server: "https://east.test", "certificate-authority": join(dir, "pki/ca.crt") },
    user: { token: "hunter2" },
    namespace: "shop",
  });
});

test.each([
  ["tokenFile: token", { tokenFile: join(dir, "token") }],
  ["exec: {command: ./login}", { exec: { command: join(dir, "login") } }],
  ["exec: {command: login}", { exec: { command: "login" } }],
])("finds the file of %s as kubectl does", async (line, user) => {
  expect((await loadContext({ kubeconfig: file(YAML.replace("token: hunter2", line)) }, {})).user).toEqual(user);
});

test("of the files in $KUBECONFIG the first wins, and flags win over all", async () => {
  const first = file(`users: [{name: admin, user: {token: first}}]
contexts: [{name: anonymous, context: {cluster: east}}]
clusters: null`);
  const env = { KUBECONFIG: [join(dir, "absent"), "", file(""), first, file(YAML)].join(delimiter) };
  expect(await loadContext({}, env)).toMatchObject({
    cluster: { server: "https://east.test" },
    user: { token: "first" },
  });
  expect((await loadContext({ context: "anonymous" }, env)).user).toEqual({});
  expect((await loadContext({ kubeconfig: file(YAML) }, env)).user).toEqual({ token: "hunter2" });
});

test("says where it looked", async () => {
  const absent = join(dir, "absent");
  await expect(loadContext({}, { KUBECONFIG: absent })).rejects.toThrow(`no kubeconfig at ${absent}`);
  await expect(loadContext({ kubeconfig: absent }, {})).rejects.toThrow(`cannot read kubeconfig ${absent}`);
});

test.each([
  ["an empty file", "", "has no current-context"],
  ["a bare token", "hunter2", "not a kubeconfig"],
  ["a missing context", YAML.replace("name: main", "name: x"), 'has no context "main"'],
  ["a missing cluster", YAML.replace("name: east", "name: x"), 'has no cluster "east"'],
  ["a missing user", YAML.replace("name: admin", "name: x"), 'has no user "admin"'],
  ["a bad server", YAML.replace("https://", "admin:hunter2@"), "not an http(s) URL"],
  ["an open quote", YAML.replace("hunter2", '"hunter2'), "not valid YAML"],
  ["a token like a block header", YAML.replace("hunter2", "|hunter2"), "not valid YAML at line 13"],
  ["a token like an alias", YAML.replace("hunter2", "*hunter2"), "not valid YAML"],
  ["cut JSON", JSON_TEXT.slice(0, JSON_TEXT.indexOf("hunter2") + 7), "not valid YAML"],
  ["users as a map", "users: {admin: hunter2}", '"users" is not a list'],
  ["an empty context", "current-context: a\ncontexts: [null]", '"contexts" is not a list'],
  ["a token in place of a user", YAML.replace("token: ", ""), '"users" is not a list'],
])("reports %s in one line that quotes no secret", async (_, content, expected) => {
  const kubeconfig = file(content);
  const error = await loadContext({ kubeconfig }, {}).catch((thrown) => thrown);
  expect(messageOf(error)).toContain(expected);
  expect(messageOf(error)).toContain(kubeconfig);
  expect(messageOf(error)).not.toContain("\n");
  expect(inspect(error)).not.toContain("hunter2");
});
