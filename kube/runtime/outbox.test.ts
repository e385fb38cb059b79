import { EventEmitter } from "node:events";
import { setImmediate as settle } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { Lane, Outbox } from "./outbox.ts";

/** A stream that is full after `room` messages. */
function open(room = Number.POSITIVE_INFINITY) {
  const sent = [];
  const sink = Object.assign(new EventEmitter(), { write: (message) => sent.push(message) < room });
  const outbox = new Outbox(sink);
  const mark = (key, lane, ...messages) => outbox.mark(key, lane, () => messages);
  return { sent, outbox, mark, drain: () => sink.emit("drain") };
}

test("sends lane by lane; a key keeps its best lane and its latest message", async () => {
  const { sent, mark } = open();
  mark("a", Lane.bulk, "a");
  mark("b", Lane.bulk, "stale");
  mark("b", Lane.urgent, "b");
  mark("nothing", Lane.urgent);
  mark("c", Lane.control, "stale");
  mark("c", Lane.bulk, "c");
  await settle();
  expect(sent).toEqual(["c", "b", "a"]);
});

test("makes nothing while the stream is full, and lets urgent keys overtake", async () => {
  const { sent, outbox, mark, drain } = open(1);
  const make = vi.fn(() => ["b"]);
  mark("a", Lane.bulk, "a1", "a2");
  outbox.mark("b", Lane.bulk, make);
  await settle();
  mark("c", Lane.urgent, "c");
  await settle();
  expect(sent).toEqual(["a1", "a2"]);
  drain();
  expect(make).not.toHaveBeenCalled();
  drain();
  drain();
  mark("d", Lane.bulk, "d");
  await settle();
  expect(sent).toEqual(["a1", "a2", "c", "b", "d"]);
});

test("a key marked while another is being made is sent too", async () => {
  const { sent, outbox, mark } = open();
  outbox.mark("a", Lane.bulk, () => {
    mark("b", Lane.control, "b");
    return ["a"];
  });
  await settle();
  expect(sent).toEqual(["a", "b"]);
});

test("sends nothing once closed, even by the message being made", async () => {
  const { sent, outbox, mark, drain } = open();
  outbox.mark("a", Lane.urgent, () => {
    outbox.close();
    return ["a"];
  });
  mark("b", Lane.bulk, "b");
  await settle();
  mark("c", Lane.control, "c");
  drain();
  await settle();
  expect(sent).toEqual([]);
});

test("groups take turns within a lane, also after a key has changed lanes", async () => {
  const { sent, outbox } = open();
  for (const key of ["a1", "a2", "a3", "b1", "c1"]) outbox.mark(key, Lane.bulk, () => [key], 0, key[0]);
  outbox.mark("b1", Lane.urgent, () => ["b1"], 0, "b");
  await settle();
  expect(sent).toEqual(["b1", "a1", "c1", "a2", "a3"]);
});
