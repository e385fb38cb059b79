import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { setImmediate as turn } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Outbox } from "../runtime/outbox.ts";
import { CHANNEL_WINDOW, type Channel } from "./channel.ts";
import { type Acceptor, type Batch, Channels, MAX_CHANNELS } from "./channels.ts";
import { ProxyError } from "./proxy.ts";

const REQUEST = { user: "ann", groups: [], method: "GET", target: "/", headers: [], upgrade: "", hasBody: false };
const MIB = Buffer.alloc(2 ** 20);

/** Two ends of a stream, whose messages wait until `settle` delivers them. */
function stream(accept: Acceptor) {
  const [down, up]: [Batch[], Batch[]] = [[], []];
  const outbox = (wire: Batch[]) => new Outbox<Batch>({ write: (batch) => wire.push(batch) > 0, on: () => {} });
  const hub = new Channels<Batch>(outbox(down), (batch) => batch);
  const agent = new Channels<Batch>(outbox(up), (batch) => batch, accept);
  const carried = { up: 0 };
  const settle = async () => {
    for (await turn(); down.length + up.length > 0; await turn()) {
      carried.up += bytesIn(up);
      for (const batch of down.splice(0)) agent.receive(batch);
      for (const batch of up.splice(0)) hub.receive(batch);
    }
  };
  return { hub, down, carried, settle };
}

const bytesIn = (batches: Batch[]) =>
  batches.flatMap(({ frames }) => frames).reduce((sum, { data }) => sum + data.length, 0);

test("every channel gets its own bytes back, in order, and then an end", async () => {
  const writes = fc.array(fc.constantFrom(0, 1, 300, 32_768, 200_000), { maxLength: 6 });
  const property = fc.asyncProperty(fc.array(writes, { maxLength: 6 }), async (sizes) => {
    const { hub, settle } = stream((channel) => channel.pipe(channel));
    const echoes = sizes.map(async (lengths) => {
      const [channel, chunks] = [hub.open(REQUEST), lengths.map((length) => randomBytes(length))];
      for (const chunk of chunks) channel.write(chunk);
      return (await buffer(channel.end())).equals(Buffer.concat(chunks));
    });
    await settle();
    expect(await Promise.all(echoes)).not.toContain(false);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test("a channel that is not read takes one window, and holds up no other", async () => {
  const { hub, carried, settle } = stream((channel) => channel.end(MIB));
  const stalled = hub.open(REQUEST);
  await settle();
  expect(carried.up).toBeLessThanOrEqual(CHANNEL_WINDOW);

  for (const channel of [hub.open(REQUEST), stalled]) {
    const [body] = await Promise.all([buffer(channel), settle()]);
    expect(body.length).toBe(MIB.length);
  }
});

test("200 busy channels put no more than 128 KiB ahead of the next Work", async () => {
  const { hub, down, settle } = stream(() => {});
  const channels = Array.from({ length: 200 }, () => hub.open(REQUEST));
  await settle();
  for (const channel of channels) channel.write(MIB);
  await turn();

  expect(bytesIn(down)).toBe(128 * 2 ** 10);
});

test("a failure reaches the other end, and frees the channel's place", async () => {
  const accepted: Channel[] = [];
  const { hub, settle } = stream((channel) => accepted.push(channel));
  const [first, second] = Array.from({ length: MAX_CHANNELS }, () => hub.open(REQUEST));
  expect(() => hub.open(REQUEST)).toThrow("at most 512");
  await settle();
  accepted[0]?.destroy(new ProxyError(403, "no"));
  second?.destroy();
  await settle();

  await expect(first?.response).rejects.toMatchObject({ code: 403, message: "no" });
  expect(accepted[1]).toMatchObject({ destroyed: true, errored: null });
  expect(hub.open(REQUEST).destroyed).toBe(false);
});

test("a request that is given up before it leaves is never sent", async () => {
  const accepted: Channel[] = [];
  const { hub, settle } = stream((channel) => accepted.push(channel));
  hub.open(REQUEST).destroy();
  await settle();

  expect(accepted).toEqual([]);
});

test("a sender that ignores its credit loses that channel alone", () => {
  const { hub } = stream(() => {});
  const [channel, other] = [hub.open(REQUEST), hub.open(REQUEST)];
  const blank = { request: undefined, response: undefined, end: false, credit: 0, close: undefined };
  hub.receive({ frames: [{ ...blank, id: channel.id, data: MIB }], received: 0 });

  expect([channel.errored?.message, other.destroyed]).toEqual(["a channel's window was overrun", false]);
});
