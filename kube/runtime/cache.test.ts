import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Cache, changedKey } from "./cache.ts";

const entry = (name, tags = []) => [name, tags ? { metadata: { name }, tags } : undefined];
const byTag = (object) => object.tags;
const forever = () => new AbortController().signal;

test("an index agrees with a scan, whenever it is first used", () => {
  const change = fc.tuple(fc.constantFrom("a", "b", "c"), fc.option(fc.array(fc.constantFrom("x", "y"))));
  const property = fc.property(fc.array(fc.tuple(fc.array(change), fc.boolean())), (steps) => {
    const cache = new Cache();
    for (const [changes, look] of steps) {
      cache.commit(changes.map(([name, tags]) => entry(name, tags)));
      if (look)
        expect(new Set(cache.find(byTag, "x"))).toEqual(new Set(cache.list().filter((o) => o.tags.includes("x"))));
    }
  });
  return fc.assert(property, { seed: 1 });
});

test("a handler gets what is held, then whole commits, until its signal ends", () => {
  const cache = new Cache();
  const stop = new AbortController();
  const seen = [];
  const held = entry("a");
  cache.commit([held]);
  cache.subscribe((after, before) => seen.push([changedKey(after, before), Boolean(after), cache.size]), stop.signal);
  cache.commit([held, entry("absent", null)]);
  cache.commit([entry("b"), entry("c"), entry("a", null)]);
  stop.abort();
  cache.commit([entry("d")]);
  expect(seen.map(String)).toEqual(["a,true,1", "b,true,2", "c,true,2", "a,false,2"]);
});

test("a handler that throws costs no handler a change", () => {
  const cache = new Cache();
  const failing = vi.fn().mockImplementationOnce(() => {
    throw new Error("bad item");
  });
  const other = vi.fn();
  for (const handler of [failing, other]) cache.subscribe(handler, forever());
  expect(() => cache.commit([entry("a"), entry("b")])).toThrow("bad item");
  expect([failing.mock.calls.length, other.mock.calls.length]).toEqual([2, 2]);
});
