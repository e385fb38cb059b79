import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ProxyError } from "../../../kube/api/proxy.ts";
import { endingFor } from "./endings.ts";

const LOST = new ProxyError(503, "lost");

function endingOf(target: string, upgrade: string, code: number, type = "application/json") {
  const request = { user: "ann", groups: [], method: "GET", target, headers: [], upgrade, hasBody: false };
  return endingFor(request, { code, headers: [{ name: "content-type", value: type }] });
}

function frame(length: number) {
  const extended = Buffer.alloc(length < 126 ? 0 : length < 65_536 ? 2 : 8);
  if (extended.length === 2) extended.writeUInt16BE(length);
  if (extended.length === 8) extended.writeBigUInt64BE(BigInt(length));
  const header = Buffer.from([0x82, { 2: 126, 8: 127 }[extended.length] ?? length]);
  return Buffer.concat([header, extended, Buffer.alloc(length, 0x7e)]);
}

test.each([
  ["/api/v1/pods", "", 200, "application/json"],
  ["/api/v1/pods?watch=true", "", 200, "application/vnd.kubernetes.protobuf;stream=watch"],
  ["/api/v1/pods?watch=true", "", 403, "application/json"],
  ["/api/v1/namespaces/a/pods/b/log", "", 200, "text/plain"],
  ["/api/v1/namespaces/a/pods/b/exec", "SPDY/3.1", 101, ""],
])("nothing is added to %s (%s, %i, %s)", (target, upgrade, code, type) => {
  expect(endingOf(target, upgrade, code, type)).toBeUndefined();
});

test("a watch gets its error between two events, and never inside one", () => {
  const ending = endingOf("/api/v1/pods?watch=1", "", 200);
  ending?.see(Buffer.from('{"type":'));
  expect(ending?.lastWords(LOST)).toBeUndefined();

  ending?.see(Buffer.from('"ADDED"}\n'));
  expect(JSON.parse(String(ending?.lastWords(LOST)))).toMatchObject({ type: "ERROR", object: { message: "lost" } });
});

test("a WebSocket gets its Close frame between two frames, however they are split", () => {
  const lengths = fc.array(fc.constantFrom(0, 1, 125, 126, 65_535, 65_536), { minLength: 1, maxLength: 4 });
  const property = fc.property(lengths, fc.array(fc.nat(12)), (sizes, cuts) => {
    const ending = endingOf("/exec", "websocket", 101);
    for (let rest of sizes.map(frame)) {
      for (const cut of cuts.filter((each) => each > 0)) {
        if (cut >= rest.length) break;
        ending?.see(rest.subarray(0, cut));
        rest = rest.subarray(cut);
        expect(ending?.lastWords(LOST)).toBeUndefined();
      }
      ending?.see(rest);
      expect(ending?.lastWords(LOST)).toEqual(Buffer.from("\x88\x06\x03\xf3lost", "latin1"));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test("a long reason is cut to fit a Close frame, between characters", () => {
  const words = endingOf("/exec", "websocket", 101)?.lastWords(new ProxyError(403, "é".repeat(100)));

  expect([words?.[1], String(words?.subarray(4))]).toEqual([124, "é".repeat(61)]);
});
