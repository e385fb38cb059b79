import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { messageOf } from "../../../kube/meta/errors.ts";
import { type Entry, FORMAT, type Header, type Kind, seal, unseal } from "./archive.ts";
import { outdated } from "./backup.ts";
import { decrypterFor, encrypterFor, makeKeyFile } from "./keys.ts";

const dir = mkdtempSync(join(tmpdir(), "towline-archive-"));
afterAll(() => rmSync(dir, { recursive: true }));
const keyFile = join(dir, "key");
const recipient = [await makeKeyFile(keyFile)];

const header: Header = { format: FORMAT, id: "1", takenAt: "", version: "", keepsTemplates: true, policyCrdsHash: "" };
const kind: Kind = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps", namespaced: true, hasStatus: false };
const entry = (text: string): Entry => ({
  kind,
  object: { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data: { text } },
});

async function sealed(entries: Iterable<Entry>): Promise<Buffer> {
  return buffer(await seal(header, ReadableStream.from(entries), await encrypterFor({ recipient })));
}

async function opened(bytes: Uint8Array, file = keyFile): Promise<Entry[]> {
  return Array.fromAsync((await unseal(Buffer.from(bytes), await decrypterFor({ keyFile: file }))).entries());
}

test("any text comes back as it was, however long", async () => {
  const texts = fc.array(fc.string({ unit: "binary" }), { maxLength: 5 });
  const roundTrip = async (some: string[]): Promise<void> => {
    const entries = [...some, "\u2028\r\n", "é€".repeat(30_000)].map(entry);
    expect(await opened(await sealed(entries))).toEqual(entries);
  };
  await fc.assert(fc.asyncProperty(texts, roundTrip), { seed: 1, numRuns: 10 });
});

test("a file that is cut anywhere is called that", async () => {
  const bytes = await sealed([entry("text")]);
  for (let length = 30; length < bytes.length; length += 13) {
    await expect(opened(bytes.subarray(0, length))).rejects.toThrow("it is cut short or damaged");
  }
});

test("a failure to read the hub fails the file, with its cause", async () => {
  function* failing(): Generator<Entry> {
    yield entry("text");
    throw new Error("the server went away");
  }
  await expect(sealed(failing())).rejects.toThrow("the server went away");
});

test.each([
  ["other text", Buffer.from("hunter2"), "it is not a backup"],
  ["other compressed text", gzipSync("hunter2\n"), "it is not a backup"],
  ["a later format", gzipSync('{"format":"towline-backup/v2"}\n'), "a later version of towline wrote it"],
])("%s under the right key is refused", async (_, content, message) => {
  const bytes = await (await encrypterFor({ recipient })).encrypt(content);
  expect(await opened(bytes).catch(messageOf)).toBe(message);
});

test.each(["utf8", "utf16le"] as const)("a key file that Windows saved as %s opens the backup", async (encoding) => {
  const file = join(dir, encoding);
  writeFileSync(file, `\ufeff${readFileSync(keyFile, "utf8").replaceAll("\n", "\r\n")}`, encoding);
  expect(await opened(await sealed([entry("text")]), file)).toEqual([entry("text")]);
});

test("no error quotes a private key", async () => {
  const key = readFileSync(keyFile, "utf8").split("\n")[1] ?? "";
  writeFileSync(join(dir, "damaged"), key.slice(0, -1));
  const attempts = [encrypterFor({ recipient: [key] }), decrypterFor({ keyFile: join(dir, "damaged") })];
  for (const message of await Promise.all(attempts.map((each) => each.then(() => "", messageOf)))) {
    expect(message).toMatch(/public key|private keys/);
    expect(message.toUpperCase()).not.toContain(key.slice(20, 40));
  }
});

const day = (number: number): string => `towline-2026010${number}T000000.000Z.age`;
const partial = (number: number): string => `${day(number)}.0123abcd.partial`;

test.each([
  { name: "the oldest go", names: [day(3), day(1), day(2), day(4)], keep: 2, gone: [day(1), day(2)] },
  { name: "too few all stay", names: [day(1), day(2), day(4)], keep: 4, gone: [] },
  { name: "other files stay", names: ["hub.age", `${day(1)}.copy`, day(4)], keep: 1, gone: [] },
  { name: "the new one stays, whatever the clock said", names: [day(4), day(9)], keep: 1, gone: [day(9)] },
  { name: "an old leftover goes", names: [partial(1), day(2), partial(3), day(4)], keep: 2, gone: [partial(1)] },
])("in a folder, $name", ({ names, keep, gone }) => {
  expect(outdated(names, day(4), keep)).toEqual(gone);
});
