import { EventEmitter } from "node:events";
import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Reports } from "../agent/apply/reports.ts";
import { Session as AgentSession } from "../agent/link/session.ts";
import type { HeldWork, Order } from "../agent/store/record.ts";
import { Session as HubSession } from "../hub/gateway/session.ts";
import type { WorkEntry } from "../hub/works/cache.ts";
import { Finalizer } from "../kube/api/keys.ts";
import type { SyncRequest, SyncResponse } from "../proto/towline/v1/agent.ts";
import type { Json } from "./support/server.ts";

/** One direction of a stream. As with a real one, a write to a full wire is taken, and answered with false. */
class Wire<M extends SyncRequest | SyncResponse> extends EventEmitter {
  readonly sent: M[] = [];
  full = false;
  deliver = (_message: M) => {};

  write(message: M) {
    this.sent.push(message);
    queueMicrotask(() => this.deliver(message));
    return !this.full;
  }

  values(kind: string): Json[] {
    return this.sent.flatMap(({ message }) => (message?.$case === kind ? [message.value] : []));
  }

  names(kind: string) {
    return this.values(kind).map(({ name }) => name);
  }
}

/** A hub's Works and an agent's store, which outlast the streams between them. */
function ends(...names: string[]) {
  const works = new Map<string, WorkEntry>();
  const held = new Map<string, HeldWork>();
  const reports = new Reports();
  const put = (name: string, generation = 1, finalizers: string[] = [Finalizer.work]) => {
    const metadata = { name, uid: `uid-${name}`, generation, finalizers };
    works.set(name, { metadata, specJson: "{}", specHash: `v${generation}`, status: undefined });
  };
  const report = (name: string, reason: string) =>
    reports.set(name, `uid-${name}`, {
      conditions: [{ type: "Applied", status: "True", reason, message: "" }],
      manifestStatuses: [],
    });
  for (const name of names) put(name);

  async function connect({ claim = true } = {}) {
    const [down, up] = [new Wire<SyncResponse>(), new Wire<SyncRequest>()];
    const hub = new HubSession({ cluster: "east", registrationId: "id" }, down, {
      works: () => [...works.values()],
      work: (name) => works.get(name),
      memberId: () => "member",
      isLeaving: () => false,
      onReport: () => {},
      onStatus: ({ name, statusJson }) =>
        works.set(name, { ...(works.get(name) as WorkEntry), status: JSON.parse(statusJson.toString()) }),
      onExport: () => {},
      onRemoved: ({ name }) => works.delete(name),
    });
    const store = {
      get: (name: string) => held.get(name),
      list: () => [...held.values()],
      accept: (order: Order) => held.set(order.name, { ...order, inventory: [] }),
      confirm: () => {},
    };
    const observer = { state: { problem: undefined, facts: {} }, onChange: () => {} };
    const agent = new AgentSession(
      up,
      { store, reports, observer, exports: { get: () => undefined, keys: () => [] } },
      "member",
    );
    down.deliver = (message) => agent.receive(message);
    up.deliver = (message) => hub.receive(message);
    if (claim) hub.claim();
    await turn();
    return { hub, agent, down, up };
  }
  return { works, held, reports, put, report, connect };
}

test("a new stream carries only what differs, both ways", async () => {
  const { put, report, connect } = ends("same", "edited", "reported");
  const first = await connect();
  for (const name of ["same", "reported"]) report(name, "Old");
  await turn();
  expect(first.down.names("work")).toEqual(["same", "edited", "reported"]);
  first.agent.close();

  put("edited", 2);
  put("added");
  report("reported", "New");
  const { down, up } = await connect();
  expect({ down: down.names("work"), up: up.names("status") }).toEqual({ down: ["edited", "added"], up: ["reported"] });
});

test("a long digest goes in chunks, and is acted on only when whole", async () => {
  const { connect } = ends(...Array.from({ length: 2_001 }, (_, index) => `work-${index}`));
  await connect();
  const { down, up } = await connect();
  for (const wire of [down, up]) expect(wire.values("digest").map(({ last }) => last)).toEqual([false, false, true]);
  expect(down.names("work")).toEqual([]);
  expect(up.values("cluster").map(({ orphanCount }) => orphanCount)).toEqual([0]);
});

test("a full stream is left alone, then gets the latest of each Work, running ones first", async () => {
  const { put, connect } = ends("running");
  const { hub, down } = await connect();
  down.full = true;
  for (const [name, generation] of [
    ["last-to-fit", 1],
    ["new", 1],
    ["running", 2],
    ["running", 3],
  ] as const) {
    put(name, generation);
    hub.workChanged(name);
    await turn();
  }
  expect(down.names("work")).toEqual(["running", "last-to-fit"]);

  down.full = false;
  down.emit("drain");
  expect(down.values("work").slice(2)).toMatchObject([{ name: "running", generation: 3 }, { name: "new" }]);
});

test("no Work is sent before the stream is claimed, or before it has its finalizer", async () => {
  const { put, connect } = ends("ready");
  put("bare", 1, []);
  const { hub, agent, down } = await connect({ claim: false });
  expect({ sent: down.names("work"), synced: agent.isSynced }).toEqual({ sent: [], synced: false });

  hub.claim();
  await turn();
  expect(down.names("work")).toEqual(["ready"]);

  put("bare");
  hub.workChanged("bare");
  await turn();
  expect(down.names("work")).toEqual(["ready", "bare"]);
});

test("a Work that vanishes is an orphan until it is back, and one that the agent removed never is", async () => {
  const { works, held, reports, put, report, connect } = ends("vanished", "removed");
  const { hub } = await connect();
  report("vanished", "Kept");
  held.delete("removed");
  reports.removed("removed", "uid-removed");
  await turn();
  works.delete("vanished");
  for (const name of ["removed", "vanished"]) hub.workChanged(name);
  await turn();
  expect(hub.report?.orphans).toEqual({ count: 1, names: ["vanished"] });
  expect(held.get("vanished")).toMatchObject({ deleting: false });

  put("vanished");
  hub.workChanged("vanished");
  await turn();
  expect(hub.report?.orphans.count).toBe(0);
  expect(works.get("vanished")?.status?.conditions).toMatchObject([{ reason: "Kept" }]);
});
