import { expect, test } from "vitest";
import { stampOf } from "../hack/simulation/manifests.ts";
import { clientOver, serve } from "../hack/simulation/memory/api.ts";
import { memoryMember, startAgent } from "../hack/simulation/memory/member.ts";
import { MemoryObjects, targetOf } from "../hack/simulation/memory/objects.ts";
import { Random } from "../hack/simulation/random.ts";
import { onVirtualTime } from "../hack/simulation/virtual-time.ts";
import { manifestFor } from "../hack/simulation/works/workloads.ts";
import { runWorkFinalizers } from "../hub/controllers/work-finalizers/controller.ts";
import { ReportWriter } from "../hub/gateway/report-writer.ts";
import { WorkCache } from "../hub/state/work-cache.ts";
import { WriteScheduler } from "../hub/state/write-scheduler.ts";
import { Annotation, executionNamespace, Finalizer, Label } from "../kube/api/keys.ts";
import { WORKS } from "../kube/api/work.ts";
import { Interpreter } from "../kube/kinds/interpreter.ts";
import { createLogger } from "../kube/telemetry/log.ts";

/** Interleavings that few seeds reach, each forced step by step. */

const MAP = manifestFor("map1", 1);
const log = createLogger("silent");

const workCacheOver = (client) =>
  new WorkCache({ client, log, interpreter: new Interpreter(), contents: { subscribe() {} } });

function order(name, generation, manifests) {
  const flags = { overwrite: false, deleting: false, unjoining: false };
  const specJson = JSON.stringify({ workload: { manifests } });
  return { name, uid: `uid-${name}`, generation, hash: `${name}.${generation}`, specJson, ...flags };
}

/** Runs an agent. Each of its requests first waits for `gate.before`. */
function withAgent(run) {
  return onVirtualTime(new Random(1), async (advance) => {
    const objects = memoryMember("east");
    let life = new AbortController();
    const gate = { before: async (_request) => {} };
    const send = async (request, signal) => {
      await gate.before(request);
      return serve(objects, "towline-agent", request, signal);
    };
    const restart = async () => {
      life.abort();
      life = new AbortController();
      return (await startAgent(clientOver(send, life.signal), "east", log)).member.store;
    };
    try {
      const live = () => objects.get(targetOf(MAP))?.metadata;
      const editByHand = (metadata) => objects.patch(targetOf(MAP), { metadata }, "kubectl-edit");
      await run({ store: await restart(), restart, live, editByHand, gate, advance });
    } finally {
      life.abort();
    }
  });
}

test("an object is handed to another Work only once that Work's claim would outlast a crash", () =>
  withAgent(async ({ store, live, gate, advance }) => {
    store.accept(order("from", 1, [MAP]));
    await advance(1_000);
    const { uid } = live();

    // The heir's order arrives during the write that records the withdrawal, and the next write stalls.
    const stalled = Promise.withResolvers();
    gate.before = async ({ path }) => {
      if (!path.includes("/secrets")) return;
      if (store.get("to")) await stalled.promise;
      else store.accept(order("to", 1, [MAP]));
    };
    store.accept(order("from", 2, []));
    await advance(1_000);
    expect(live().annotations[Annotation.workName]).toBe("from");

    stalled.resolve();
    await advance(1_000);
    expect(live()).toMatchObject({ uid, annotations: { [Annotation.workName]: "to" } });
  }));

test("a paused object that has lost its label is still followed after it is handed over", () =>
  withAgent(async ({ store, live, editByHand, advance }) => {
    store.accept(order("from", 1, [MAP]));
    await advance(1_000);
    editByHand({ labels: { [Label.managed]: null }, annotations: { [Annotation.pauseRepair]: "true" } });
    store.accept(order("to", 1, [manifestFor("map1", 2)]));
    await advance(1_000);
    store.accept(order("from", 2, []));
    await advance(1_000);
    expect(stampOf({ metadata: live() })).toBe(1);

    editByHand({ annotations: { [Annotation.pauseRepair]: null } });
    await advance(15_000);
    expect(stampOf({ metadata: live() })).toBe(2);
  }));

test("an object that a lost order had put back is not deleted by the order before it", () =>
  withAgent(async ({ store, restart, live, gate, advance }) => {
    store.accept(order("web", 1, [MAP]));
    await advance(1_000);
    const { uid } = live();

    // The next order arrives while the withdrawal is being recorded, and is applied but never stored.
    gate.before = async ({ path, method }) => {
      if (!path.includes("/secrets") || method === "GET") return;
      if (store.get("web").generation === 3) throw new Error("connection reset");
      store.accept(order("web", 3, [manifestFor("map1", 3)]));
    };
    store.accept(order("web", 2, []));
    await advance(1_000);
    const restarted = await restart();
    gate.before = async () => {};
    await advance(15_000);
    expect({ generation: restarted.get("web").generation, uid: live()?.uid }).toEqual({ generation: 2, uid });

    restarted.confirm("web");
    await advance(15_000);
    expect(live()).toBeUndefined();
  }));

test("a status that equals the cached one is still written after a write whose answer was lost", () =>
  onVirtualTime(new Random(1), async (advance) => {
    const objects = new MemoryObjects("hub", [WORKS]);
    const { apiVersion, kind } = WORKS;
    const work = objects.create({ apiVersion, kind, metadata: { namespace: "east", name: "web" }, spec: {} }, "test");
    const life = new AbortController();
    const watchStarts = Promise.withResolvers();
    let losesAnswer = false;
    const send = async (request, signal) => {
      if (request.stream) await watchStarts.promise;
      const answer = serve(objects, "towline-hub", request, signal);
      if (losesAnswer) throw new Error("connection reset");
      return answer;
    };
    const client = clientOver(send, life.signal);
    const works = workCacheOver(client);
    await works.synced();
    const writes = new WriteScheduler({ client, works });
    const writer = new ReportWriter({ client, log, works, writes, events: { record() {} } });
    const running = writer.run();
    const report = async (reason) => {
      const status = { conditions: [{ type: "Applied", status: "True", reason, message: "" }], manifestStatuses: [] };
      writer.status("east", { name: "web", uid: work.metadata.uid, statusJson: Buffer.from(JSON.stringify(status)) });
      await advance(1_000);
      return objects.get(targetOf(work)).status.conditions[0].reason;
    };

    expect(await report("Lasting")).toBe("Lasting");
    losesAnswer = true;
    expect(await report("Passing")).toBe("Passing");
    losesAnswer = false;
    await report("Lasting");
    watchStarts.resolve();
    await advance(15_000);
    expect(objects.get(targetOf(work)).status.conditions).toMatchObject([{ reason: "Lasting" }]);
    life.abort();
    await running;
  }));

test("a finalizer that a restore undoes before the watch has brought it is written again", () =>
  onVirtualTime(new Random(1), async (advance) => {
    const objects = new MemoryObjects("hub", [WORKS]);
    const { apiVersion, kind } = WORKS;
    const metadata = { namespace: executionNamespace("east"), name: "web" };
    const work = objects.create({ apiVersion, kind, metadata, spec: {} }, "test");
    const life = new AbortController();
    let patches = 0;
    // Seen from the hub, an undone write is one that was answered and left no trace.
    const send = async (request, signal) =>
      request.method === "PATCH" && ++patches === 1
        ? JSON.stringify(work)
        : serve(objects, "towline-hub", request, signal);
    const client = clientOver(send, life.signal);
    const clusters = { get: () => ({ metadata: { name: "east" } }), subscribe() {} };
    const running = runWorkFinalizers({
      client,
      log,
      works: workCacheOver(client),
      clusters,
    });
    const finalizers = () => objects.get(targetOf(work)).metadata.finalizers;

    await advance(1_000);
    expect([patches, finalizers()]).toEqual([1, undefined]);
    await advance(15_000);
    expect([patches, finalizers()]).toEqual([2, [Finalizer.work]]);
    life.abort();
    await running;
  }));

test("a template's Works share what they say alike, and each still changes alone", () =>
  onVirtualTime(new Random(1), async (advance) => {
    const objects = new MemoryObjects("hub", [WORKS]);
    const { apiVersion, kind } = WORKS;
    const metadata = { name: "web", labels: { app: "web" }, annotations: { [Annotation.template]: "web" } };
    const [, inWest] = ["east", "west"].map((namespace) =>
      objects.create({ apiVersion, kind, metadata: { ...metadata, namespace }, spec: {} }, "test"),
    );
    const life = new AbortController();
    const client = clientOver(async (request, signal) => serve(objects, "towline-hub", request, signal), life.signal);
    const works = workCacheOver(client);
    await works.synced();
    const report = async (key, reason) => {
      const status = { conditions: [{ type: "Applied", reason }], manifestStatuses: [{ health: "Healthy" }] };
      works.absorb(await client.replace(WORKS, { metadata: works.get(key).metadata, status }, "status"));
    };
    await report("east/web", "Same");
    await report("west/web", "Same");
    const [east, west] = [works.get("east/web"), works.get("west/web")];
    expect(west.metadata.labels).toBe(east.metadata.labels);
    expect(west.status.manifestStatuses).toBe(east.status.manifestStatuses);

    await report("west/web", "Other");
    objects.patch(targetOf(inWest), { metadata: { labels: { app: "other" } } }, "test");
    await advance(1_000);
    expect(works.list().map(({ metadata, status }) => [metadata.labels.app, status.conditions[0].reason])).toEqual([
      ["web", "Same"],
      ["other", "Other"],
    ]);
    life.abort();
  }));
