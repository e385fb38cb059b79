import { expect, test } from "vitest";
import { dropRemoved } from "./proposal.ts";

const fields = {
  "f:paused": {},
  "f:defaulted": {},
  "f:finalizers": { 'v:"a"': {}, 'v:"theirs"': {} },
  "f:ports": { 'k:{"port":80,"protocol":"TCP"}': { "f:name": {} }, 'k:{"port":81,"protocol":"TCP"}': {} },
};
const port = (number: number, name?: string) => ({ port: number, protocol: "TCP", name });
const stored = () => ({ paused: true, defaulted: 1, finalizers: ["a", "theirs"], ports: [port(80, "web"), port(81)] });
const last = { paused: true, finalizers: ["a"], ports: [{ port: 80, name: "web" }, { port: 81 }] };

test.each([
  { name: "nothing where the file is the same", next: last, result: {} },
  { name: "a field", next: { ...last, paused: undefined }, result: { paused: undefined } },
  { name: "our item of a set", next: { ...last, finalizers: [] }, result: { finalizers: ["theirs"] } },
  { name: "an item, and a field of another", next: { ...last, ports: [{ port: 80 }] }, result: { ports: [port(80)] } },
])("dropRemoved drops $name", ({ next, result }) => {
  const object = stored();
  dropRemoved(object, fields, last, next);
  expect(object).toEqual({ ...stored(), ...result });
});
