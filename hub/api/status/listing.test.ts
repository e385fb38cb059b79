import { setTimeout as sleep } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { pageOf } from "./listing.ts";
import { inBatches, WatchLimits, watchListing } from "./watch.ts";

function listingOf(entries) {
  const items = new Map(entries);
  let changed = (_key) => {};
  return {
    keys: () => [...items.keys()],
    get: (key) => (items.has(key) ? { key, value: items.get(key) } : undefined),
    tombstone: (key) => ({ key }),
    follow(handler) {
      changed = handler;
      for (const key of items.keys()) changed(key);
    },
    set(key, value) {
      if (value === undefined) items.delete(key);
      else items.set(key, value);
      changed(key);
    },
  };
}

test("pages give each lasting item once and in order, whatever comes and goes between them", () => {
  const keys = fc.uniqueArray(fc.string({ minLength: 1, unit: "grapheme" }));
  const property = fc.asyncProperty(keys, keys, fc.integer({ min: 1, max: 4 }), async (lasting, passing, pageSize) => {
    const listing = listingOf(lasting.map((key) => [key, 1]));
    const seen = [];
    let pageToken = "";
    let turn = 0;
    do {
      for (const key of passing) if (!lasting.includes(key)) listing.set(key, turn % 2 ? undefined : 1);
      const page = await pageOf(listing, { pageSize, pageToken });
      expect(page.items.length).toBeLessThanOrEqual(pageSize);
      seen.push(...page.items.map(({ key }) => key));
      pageToken = page.nextPageToken;
      turn++;
    } while (pageToken);
    expect(seen.filter((key) => lasting.includes(key))).toEqual(lasting.toSorted());
  });
  return fc.assert(property, { seed: 1 });
});

test.each([
  { pageSize: 0, bytes: 1, length: 500 },
  { pageSize: 9_999, bytes: 1, length: 2_000 },
  { pageSize: 0, bytes: 1_000_000, length: 3 },
  { pageSize: 0, bytes: 4_000_000, length: 1 },
])("a page of size $pageSize holds $length items of $bytes bytes", async ({ pageSize, bytes, length }) => {
  const value = "x".repeat(bytes);
  const listing = listingOf(Array.from({ length: 2_001 }, (_, index) => [`k${index}`, value]));
  const { items, nextPageToken } = await pageOf(listing, { pageSize, pageToken: "" });
  expect([items.length, nextPageToken !== ""]).toEqual([length, true]);
});

function watch(listing, maxKeysBehind?) {
  const over = new AbortController();
  const reader = { events: [], room: Promise.resolve() };
  const send = (type, item) => {
    const value = typeof item?.value === "number" ? item.value : undefined;
    reader.events.push([["", "ADDED", "MODIFIED", "DELETED", "SYNCED"][type], item?.key, value].join(" ").trim());
    return reader.room;
  };
  const ended = watchListing(listing, send, over.signal, maxKeysBehind).catch((error) => error);
  onTestFinished(() => over.abort());
  return Object.assign(reader, { ended });
}

test("a slow reader gets the latest state of each item, and nothing of what it never saw", async () => {
  const listing = listingOf(Object.entries({ b: 1, a: 1, same: 1, aging: { ageSeconds: 1 } }));
  const reader = watch(listing);
  await expect.poll(() => reader.events).toEqual(["ADDED a 1", "ADDED aging", "ADDED b 1", "ADDED same 1", "SYNCED"]);

  const room = Promise.withResolvers();
  Object.assign(reader, { events: [], room: room.promise });
  listing.set("a", 2);
  await expect.poll(() => reader.events).toEqual(["MODIFIED a 2"]);
  for (const value of [3, 4, 5]) for (const key of ["a", "brief"]) listing.set(key, value);
  listing.set("brief", undefined);
  listing.set("b", undefined);
  listing.set("same", 1);
  listing.set("aging", { ageSeconds: 2 });
  listing.set("c", 1);
  await sleep(100);
  expect(reader.events).toHaveLength(1);
  room.resolve();
  await expect.poll(() => reader.events).toEqual(["MODIFIED a 2", "MODIFIED a 5", "DELETED b", "ADDED c 1"]);
});

test.each([
  { limit: 0, batches: [["a"], ["b"], ["c"], ["synced"], ["d"], ["e"]] },
  { limit: 30, batches: [["a", "b"], ["c", "synced"], ["d"], ["e"]] },
])("a snapshot goes in batches of $limit characters, and no change waits for one", async ({ limit, batches }) => {
  const listing = listingOf(Object.entries({ a: 1, b: 1, c: 1 }));
  const sent = [];
  const send = async (first, following) =>
    void sent.push([first, ...following].map(({ item }) => item?.key ?? "synced"));
  const over = new AbortController();
  onTestFinished(() => over.abort());
  watchListing(listing, inBatches(send, limit), over.signal).catch(() => {});
  await expect.poll(() => sent.flat()).toContain("synced");
  for (const key of "de") listing.set(key, 1);
  await expect.poll(() => sent).toEqual(batches);
});

test("a reader that is too far behind is cut off", async () => {
  const listing = listingOf([]);
  const reader = watch(listing, 3);
  reader.room = new Promise(() => {});
  for (const key of "abcd") listing.set(key, 1);
  expect(await reader.ended).toMatchObject({ code: status.RESOURCE_EXHAUSTED });
});

test("watches are bounded for each user and in all", () => {
  const limits = new WatchLimits(3, 2);
  const [leave] = [limits.take("ann"), limits.take("ann")];
  expect(() => limits.take("ann")).toThrow('user "ann" has 2 watches');
  limits.take("bob");
  expect(() => limits.take("bob")).toThrow("replica has 3 watches");
  leave();
  expect(() => limits.take("bob")).not.toThrow();
});
