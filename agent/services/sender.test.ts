import { expect, test } from "vitest";
import { Lane, Outbox } from "../../kube/runtime/outbox.ts";
import type { SyncRequest } from "../../proto/towline/v1/agent.ts";
import { ExportSender } from "./sender.ts";

const KEY = "shop/web";

/** A sender on a stream that takes one message at a time. `initial` holds the slices' bodies by name. */
function connect(initial: Record<string, string>) {
  let bodies: Record<string, string> | undefined = initial;
  let drain = () => {};
  const sent: SyncRequest[] = [];
  const outbox = new Outbox<SyncRequest>({
    write(message) {
      sent.push(message);
      return false;
    },
    on(_, listener) {
      drain = listener;
    },
  });
  const toSlice = ([name, json]: [string, string]) => ({ metadata: { name }, service: "web", json, hash: json });
  const source = {
    onChange(_key: string) {},
    keys: () => [KEY],
    get: () => bodies && { portsJson: "[]", slices: Object.entries(bodies).map(toSlice) },
  };
  const sender = new ExportSender(outbox, source);
  return {
    outbox,
    ask: (...slices: string[]) => sender.resend({ namespace: "shop", service: "web", slices }),
    set(next: typeof bodies) {
      bodies = next;
      source.onChange(KEY);
    },
    /** The next message: for a report, its slices' names, with `+` after those that have a body. */
    async next() {
      if (sent.length === 0) drain();
      await Promise.resolve();
      const { message } = sent.shift() ?? {};
      if (message?.$case !== "export") return message?.$case;
      return message.value.slices.map(({ name, bodyJson }) => (bodyJson.length > 0 ? `${name}+` : name));
    },
  };
}

test("a report lists every slice, with the bodies that changed or were asked for", async () => {
  const { ask, set, next } = connect({ a: "1", b: "1" });
  expect(await next()).toEqual(["a", "b"]);
  ask("a");
  expect(await next()).toEqual(["a+", "b"]);
  set({ a: "1", b: "2" });
  expect(await next()).toEqual(["a", "b+"]);
  set({ b: "2" });
  expect(await next()).toEqual(["b"]);
  set({ b: "2" });
  expect(await next()).toBeUndefined();
});

test("slices that are not known for certain are not reported as none, and are reported again later", async () => {
  const { set, next } = connect({ a: "1" });
  await next();
  set(undefined);
  expect(await next()).toBeUndefined();
  set({ a: "1" });
  expect(await next()).toEqual(["a"]);
});

test("bodies that do not fit in one message wait to be asked for", async () => {
  const large = "x".repeat(600_000);
  const { ask, next } = connect({ a: large, b: large, c: large });
  ask("a", "b", "c");
  expect(await next()).toEqual(["a+", "b+", "c"]);
  ask("c");
  expect(await next()).toEqual(["a", "b", "c+"]);
});

test("on a full stream, a report overtakes what waited before it", async () => {
  const { outbox, set, next } = connect({ a: "1" });
  await next();
  outbox.mark("other", Lane.urgent, () => [{ message: { $case: "removed", value: { name: "other", uid: "uid" } } }]);
  set({ a: "2" });
  expect([await next(), await next()]).toEqual([["a+"], "removed"]);
});
