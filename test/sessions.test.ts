import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Reports } from "../agent/apply/report.ts";
import type { Answerer } from "../agent/calls/calls.ts";
import { Session as AgentSession } from "../agent/link/session.ts";
import { versionOf } from "../agent/store/admit.ts";
import type { Order, StoredWork } from "../agent/store/record.ts";
import { Session as HubSession } from "../hub/gateway/session.ts";
import type { WorkEntry } from "../hub/model/work.ts";
import type { Packed } from "../kube/api/blobs.ts";
import { CALL_WINDOW, CALLS } from "../kube/api/calls.ts";
import { PIECES_CAPABILITY } from "../kube/api/carrier.ts";
import { toContent } from "../kube/api/content.ts";
import { Annotation, Finalizer } from "../kube/api/keys.ts";
import { Interpreter } from "../kube/kinds/interpreter.ts";
import { messageOf } from "../kube/meta/errors.ts";
import { aborted } from "../kube/meta/timing.ts";
import type { Answer, Question, SyncRequest, SyncResponse } from "../proto/towline/v1/agent.ts";
import { configMap, noise, packedOf } from "./support/content.ts";
import type { Json } from "./support/server.ts";

const interpreter = new Interpreter();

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

  get pieceBytes(): number {
    return this.values("carriage").reduce((sum, { piece }) => sum + (piece?.data.length ?? 0), 0);
  }

  /** From now on, messages arrive only when the function that this returns lets so many through. */
  throttle() {
    const [{ deliver }, waiting] = [this, [] as M[]];
    this.deliver = (message) => void waiting.push(message);
    return async (count: number) => {
      await turn();
      for (let passed = 0; passed < count && waiting.length > 0; passed++) {
        deliver(waiting.shift() as M);
        await turn();
      }
    };
  }

  names(kind: string) {
    return this.values(kind).map(({ name }) => name);
  }
}

/** A hub's Works and an agent's store, which outlast the streams between them. */
function ends(...names: string[]) {
  const works = new Map<string, WorkEntry>();
  const held = new Map<string, StoredWork>();
  const reports = new Reports();
  const put = (name: string, generation = 1, finalizers: string[] = [Finalizer.work]) => {
    const metadata = { name, uid: `uid-${name}`, generation, finalizers };
    works.set(name, { metadata, specJson: "{}", specHash: `v${generation}`, status: undefined });
  };
  const putLarge = (name: string, text: string, generation = 1) => {
    put(name, generation);
    Object.assign(works.get(name) as WorkEntry, { specJson: JSON.stringify({ text }) });
  };
  const contents = new Map<string, Packed>();
  const arriving = new Map<string, Packed>();
  /** By kind: the hub's definitions, and the hashes of those that the agent holds. */
  const [parcels, kept] = [new Map<string, Json>(), new Map<string, string>()];
  const definitions = {
    digest: () => Array.from(kept, ([kind, hash]) => ({ kind, hash })),
    take: (kind: string, hash: string) => (hash ? kept.set(kind, hash) : kept.delete(kind)),
  };
  const putOfKind = (name: string, kind: string) => {
    put(name);
    (works.get(name) as Json).metadata.annotations = { [Annotation.template]: `${kind}/shop/${name}` };
  };
  const putBundle = (name: string, manifests: Json[], generation = 1) => {
    const content = packedOf(manifests);
    contents.set(content.hash, content);
    put(name, generation);
    Object.assign(works.get(name) as WorkEntry, {
      specJson: JSON.stringify({ workload: { content: { hash: content.hash } } }),
    });
    return content;
  };
  const report = (name: string, reason: string) =>
    reports.set(name, `uid-${name}`, {
      conditions: [{ type: "Applied", status: "True", reason, message: "" }],
      manifestStatuses: [],
    });
  for (const name of names) put(name);

  /** Without `pieces`, the agent seems too old for them, and each message is on the wire as it is. */
  async function connect({
    claim = true,
    pieces = false,
    after = undefined as Json,
    answer = (async () => {}) as Answerer,
    ...hello
  } = {}) {
    const [down, up] = [new Wire<SyncResponse>(), new Wire<SyncRequest>()];
    const hub = new HubSession(
      { cluster: "east", registrationId: "id" },
      down,
      {
        interpreter,
        parcels,
        works: () => [...works.values()],
        work: (name) => works.get(name),
        content: ({ hash }) => contents.get(hash),
        memberId: () => "member",
        isLeaving: () => false,
        groupOf: ({ metadata }) => /^(.*)\./.exec(metadata.name)?.[1] ?? "",
        onReport: () => {},
        onStatus: ({ name, statusJson }) =>
          works.set(name, { ...(works.get(name) as WorkEntry), status: JSON.parse(statusJson.toString()) }),
        onExport: () => {},
        onRemoved: ({ name }) => works.delete(name),
      },
      after?.hub.unfinished,
    );
    const store = {
      get: (name: string) => held.get(name),
      list: () => [...held.values()],
      accept: (order: Order) => held.set(order.name, { ...order, inventory: [] }),
      confirm: () => {},
      arriving,
    };
    const observer = { state: { problem: undefined, facts: {} }, onChange: () => {} };
    const agent = new AgentSession(
      up,
      { interpreter, store, reports, observer, exports: { get: () => undefined, keys: () => [] }, answer, definitions },
      "member",
      { inherited: after?.agent.unfinished },
    );
    down.deliver = (message) => agent.receive(message);
    up.deliver = (request) => {
      if (request.message?.$case === "hello") {
        const { value } = request.message;
        value.capabilities = value.capabilities.filter((each) => pieces || each !== PIECES_CAPABILITY);
        Object.assign(value, hello);
      }
      const whole = hub.unpack(request);
      if (whole) hub.receive(whole);
    };
    if (claim) hub.claim();
    await turn();
    return { hub, agent, down, up };
  }
  return { works, held, reports, contents, parcels, kept, putOfKind, put, putLarge, putBundle, report, connect };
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

test("an older Work is held back, is not sent again, and is taken once it is released", async () => {
  const { works, held, put, connect } = ends();
  const version = (generation: number, annotations = {}) => {
    put("web", generation);
    const work = works.get("web") as WorkEntry;
    works.set("web", { ...work, metadata: { ...work.metadata, annotations }, specJson: `{"v":${generation}}` });
  };
  version(2);
  await connect();
  version(1);
  await connect();
  expect(held.get("web")).toMatchObject({ generation: 2, heldBack: { generation: 1 } });
  expect((await connect()).down.names("work")).toEqual([]);

  version(1, { [Annotation.release]: versionOf(held.get("web") as StoredWork) });
  await connect();
  expect([held.get("web")?.generation, held.get("web")?.heldBack]).toEqual([1, undefined]);
});

test("a status that a restore takes back under an open stream is sent again", async () => {
  const { works, report, connect } = ends("web");
  const { hub } = await connect();
  const at = async (resourceVersion: string, status: WorkEntry["status"]) => {
    const work = works.get("web") as WorkEntry;
    works.set("web", { ...work, metadata: { ...work.metadata, resourceVersion }, status });
    hub.workChanged("web");
    await turn();
  };
  report("web", "Latest");
  await turn();
  await at("20", works.get("web")?.status);
  await at("9", undefined);
  expect(works.get("web")?.status?.conditions).toMatchObject([{ reason: "Latest" }]);
});

test("an orphan that a restore brings back, but that goes before it is ordered, is an orphan again", async () => {
  const { works, put, connect } = ends("web");
  const { hub } = await connect();
  const orphansAfter = async (change) => {
    change();
    await turn();
    return hub.report?.orphans.names;
  };
  const vanish = () => {
    works.delete("web");
    hub.workChanged("web");
  };
  const comeBackBare = () => {
    put("web", 1, []);
    hub.sync();
  };
  expect(await orphansAfter(vanish)).toEqual(["web"]);
  expect(await orphansAfter(comeBackBare)).toEqual([]);
  expect(await orphansAfter(vanish)).toEqual(["web"]);
});

const NEVER = new AbortController().signal;
const LOGS: Question = {
  kind: { $case: "logs", value: { workName: "web", identity: "", follow: true, container: "" } },
};
const DRY_RUN: Question = { kind: { $case: "dryRun", value: { workName: "web", specJson: "{}", overwrite: false } } };
const line = (text: string): Answer => ({
  kind: { $case: "logs", value: { pod: "web", container: "web", text: Buffer.from(text), error: "" } },
});

test("a reader that stalls holds back its own call, and neither Works nor statuses", async () => {
  const { put, report, connect } = ends("web");
  let ended = false;
  const answer: Answerer = async (_question, send, signal) => {
    signal.addEventListener("abort", () => (ended = true));
    for (let count = 0; ; count++) await send(line(String(count)));
  };
  const { hub, down, up } = await connect({ answer });
  const answers = hub.calls.ask(LOGS, NEVER);
  await answers.next();
  put("new");
  hub.workChanged("new");
  report("web", "Applied");
  await turn();
  expect(up.values("reply")).toHaveLength(1 + CALL_WINDOW);
  expect({ down: down.names("work"), up: up.names("status") }).toEqual({ down: ["web", "new"], up: ["web"] });

  for (let count = 1; count < 30; count++) expect((await answers.next()).value).toEqual(line(String(count)));
  await answers.return(undefined);
  await turn();
  expect(ended).toBe(true);
});

test("on a full stream, a status overtakes answers, and a failure comes after them", async () => {
  const { report, connect } = ends("web");
  const failing = Promise.withResolvers<void>();
  const answer: Answerer = async (_question, send) => {
    await send(line("fits"));
    await failing.promise;
    await send(line("waits"));
    throw new Error("no more");
  };
  const { hub, up } = await connect({ answer });
  up.full = true;
  const answers = hub.calls.ask(LOGS, NEVER);
  await answers.next();
  failing.resolve();
  await turn();
  report("web", "Applied");
  up.full = false;
  up.emit("drain");
  await turn();
  expect(up.sent.slice(-3).map(({ message }) => message?.$case)).toEqual(["status", "reply", "reply"]);
  expect((await answers.next()).value).toEqual(line("waits"));
  await expect(answers.next()).rejects.toThrow("no more");
});

test("dry runs wait their turn, logs are refused when busy, and a lost stream fails them all", async () => {
  const { hub, down } = await ends().connect({ answer: (_question, _send, signal) => aborted(signal) });
  const ask = (question: Question, signal = NEVER) => hub.calls.ask(question, signal).next().catch(messageOf);
  const first = new AbortController();
  const cancelled = ask(DRY_RUN, first.signal);
  const rest = [
    ...Array.from({ length: CALLS.dryRun.atOnce + 1 }, () => ask(DRY_RUN, new AbortController().signal)),
    ...Array.from({ length: CALLS.logs.atOnce }, () => ask(LOGS, new AbortController().signal)),
  ];
  expect(await ask(LOGS)).toMatch(/busy with 16 other logs calls/);
  await turn();
  const atOnce = CALLS.dryRun.atOnce + CALLS.logs.atOnce;
  expect(down.values("call")).toHaveLength(atOnce);

  first.abort(new Error("gone"));
  expect(await cancelled).toBe("gone");
  await turn();
  expect(down.values("call")).toHaveLength(atOnce + 1);
  hub.close();
  expect(new Set(await Promise.all(rest))).toEqual(new Set(["the agent's stream was lost"]));
});

test("an agent that ignores the window loses the call, and an older one is not asked", async () => {
  const { hub, down } = await ends().connect({ answer: (_question, _send, signal) => aborted(signal) });
  const flooded = hub.calls.ask(LOGS, NEVER).next();
  for (let count = 0; count <= CALL_WINDOW; count++) {
    hub.receive({ message: { $case: "reply", value: { id: 1, answer: line("flood"), error: "" } } });
  }
  await expect(flooded).rejects.toThrow("broke the limits");

  hub.receive({
    message: { $case: "hello", value: { protocol: 1, capabilities: [], version: "", memberId: "member" } },
  });
  await expect(hub.calls.ask(DRY_RUN, NEVER).next()).rejects.toThrow("too old for dry-run calls");
  expect(down.values("call").filter(({ id }) => id > 1)).toEqual([]);
});

const large = ["a", "b", "c"].map((name) => configMap(name, noise(name, 200_000)));

test("small Works pass a Bundle's content, and a new stream goes on with what has arrived", async () => {
  const { held, put, putBundle, connect } = ends();
  const first = await connect();
  const { deliver } = first.down;
  // The root, the group, and then the first manifest in two answers.
  let answers = 0;
  first.down.deliver = (message) => {
    if (message.message?.$case !== "blobPieces" || ++answers <= 4) deliver(message);
  };
  const content = putBundle("bundle", large);
  first.hub.workChanged("bundle");
  await turn();
  put("small");
  first.hub.workChanged("small");
  await turn();
  expect([[...held.keys()], first.down.values("blobPieces").length]).toEqual([["small"], 5]);
  first.agent.close();

  const { up } = await connect();
  expect(up.values("blobsWanted")[0].hashes).toEqual(toContent(large).manifests.slice(1));
  expect(held.get("bundle")?.content?.blobs.size).toBe(content.blobs.size);
});

test("the hub holds a Bundle's content once, however many slow agents it is on its way to", async () => {
  const manifests = ["a", "b", "c", "d"].map((name) => configMap(name, noise(name, 150_000)));
  const content = packedOf(manifests);
  const receivers = [];
  for (let count = 0; count < 8; count++) {
    const { held, contents, putBundle, connect } = ends();
    const { hub, down } = await connect({ pieces: true });
    putBundle("bundle", manifests);
    contents.set(content.hash, content);
    const pass = down.throttle();
    hub.workChanged("bundle");
    await pass(5);
    receivers.push({ held, down, pass });
  }
  const underlying = () =>
    receivers.map(({ down }) => down.values("carriage").findLast(({ piece }) => piece).piece.data.buffer);
  expect(receivers.filter(({ held }) => held.has("bundle"))).toEqual([]);
  expect(new Set(underlying()).size).toBe(1);
  expect(underlying()[0].byteLength).toBeGreaterThan(400_000);

  for (const { pass } of receivers) await pass(1_000);
  expect(receivers.map(({ held }) => held.get("bundle")?.content?.blobs.size)).toEqual(
    Array(8).fill(content.blobs.size),
  );
});

test("an agent gets no blob that its Work does not name", async () => {
  const { putBundle, contents, connect } = ends();
  const [own, other] = [putBundle("bundle", [configMap("own")]), packedOf([configMap("other")])];
  contents.set(other.hash, other);
  const { hub, down } = await connect();
  down.sent.length = 0;
  for (const content of [other.hash, own.hash]) {
    const value = { id: 99, workName: "bundle", content, hashes: [other.hash], offset: 0 };
    hub.receive({ message: { $case: "blobsWanted", value } });
    await turn();
  }
  expect(down.values("blobPieces").map(({ pieces }) => pieces)).toEqual([[]]);
});

test("an agent that knows no content is sent only the deletion, and the status says why", async () => {
  const { works, putBundle, report, connect } = ends("bundle");
  const { hub, down } = await connect({ capabilities: [] });
  putBundle("bundle", [configMap("a")], 2);
  hub.workChanged("bundle");
  await turn();
  report("bundle", "AboutTheOldSpec");
  await turn();
  expect(down.names("work")).toHaveLength(1);
  const work = works.get("bundle") as Json;
  expect(work.status.conditions).toMatchObject([{ status: "False", reason: "AgentTooOld", observedGeneration: 2 }]);

  work.metadata.deletionTimestamp = "2030-01-01T00:00:00Z";
  hub.workChanged("bundle");
  await turn();
  const { deleting, specJson } = down.values("work")[1];
  expect([deleting, JSON.parse(specJson)]).toEqual([true, { preserveResourcesOnDeletion: false }]);
});

test("an agent that would ignore an account gets neither the Work nor its dry run, but does get its deletion", async () => {
  const { works, put, connect } = ends("plain");
  put("tenant");
  const specJson = JSON.stringify({ serviceAccountName: "deployer" });
  Object.assign(works.get("tenant") as Json, { specJson });
  const { hub, down } = await connect({ capabilities: ["dry-run", "retain"] });
  const work: Json = works.get("tenant");
  expect(down.names("work")).toEqual(["plain"]);
  expect(work.status.conditions).toMatchObject([{ status: "False", reason: "AgentTooOld", observedGeneration: 1 }]);
  const question: Question = { kind: { $case: "dryRun", value: { workName: "tenant", specJson, overwrite: false } } };
  await expect(hub.calls.ask(question, new AbortController().signal).next()).rejects.toThrow(/ServiceAccount/);

  expect((await connect()).down.names("work")).toEqual(["tenant"]);
  work.metadata.deletionTimestamp = "2030-01-01T00:00:00Z";
  hub.workChanged("tenant");
  await turn();
  expect(down.values("work")[1]).toMatchObject({ name: "tenant", deleting: true });
});

const parcel = (hash: string, json = "[]") => ({ hash, json, essential: ["KindRule herd"] });

test("an agent gets the definitions of its own kinds, once, and before their Works", async () => {
  const { parcels, kept, putOfKind, connect } = ends();
  parcels.set("Herd.a.test", parcel("1", random(100_000))).set("Other.a.test", parcel("1"));
  for (const name of ["one", "two"]) putOfKind(name, "Herd.a.test");
  const { agent, down } = await connect({ pieces: true, claim: false }).then(async (stream) => {
    const { deliver } = stream.down;
    stream.down.deliver = (message) => {
      if (message.message?.$case === "work") expect([...kept]).toEqual([["Herd.a.test", "1"]]);
      deliver(message);
    };
    stream.hub.claim();
    return stream;
  });
  await expect.poll(() => down.names("work")).toEqual(["one", "two"]);
  agent.close();
  expect((await connect()).down.values("definitions")).toEqual([]);
});

test("an edit or a deletion of definitions sends no Work again, and an orphan keeps its own", async () => {
  const { works, parcels, kept, putOfKind, connect } = ends();
  for (const kind of ["Herd", "Flock", "Lost"]) {
    parcels.set(kind, parcel("1"));
    putOfKind(kind, kind);
  }
  const { hub, agent, down } = await connect();
  parcels.set("Herd", parcel("2"));
  hub.definitionsChanged("Herd");
  await turn();
  expect([kept.get("Herd"), down.names("work").length]).toEqual(["2", 3]);
  agent.close();

  for (const kind of ["Flock", "Lost"]) parcels.delete(kind);
  works.delete("Lost");
  await connect();
  expect(Object.fromEntries(kept)).toEqual({ Herd: "2", Lost: "1" });
});

test("an agent that takes no definitions is not sent the Works that need them, until they go", async () => {
  const { works, parcels, putOfKind, report, connect } = ends();
  parcels.set("Herd", parcel("1")).set("Flock", { ...parcel("1"), essential: [] });
  for (const kind of ["Herd", "Flock"]) putOfKind(kind, kind);
  const { hub, down } = await connect({ capabilities: [] });
  const reason = (name: string) => turn().then(() => works.get(name)?.status?.conditions?.[0]?.reason);
  report("Flock", "Applied");
  expect([down.names("work"), down.values("definitions"), await reason("Herd")]).toEqual([
    ["Flock"],
    [],
    "AgentTooOld",
  ]);

  parcels.set("Flock", parcel("2"));
  hub.definitionsChanged("Flock");
  expect(await reason("Flock")).toBe("AgentTooOld");
  parcels.clear();
  for (const kind of ["Herd", "Flock"]) hub.definitionsChanged(kind);
  expect([await reason("Flock"), down.names("work")]).toEqual(["Applied", ["Flock", "Herd"]]);
});

test("groups of Works take turns on the stream, and the agent learns each Work's group", async () => {
  const { held, connect } = ends("busy.1", "busy.2", "busy.3", "calm.1");
  const { down } = await connect();
  expect(down.names("work")).toEqual(["busy.1", "calm.1", "busy.2", "busy.3"]);
  expect(held.get("calm.1")?.group).toBe("calm");
});

const random = (bytes: number) => randomBytes(bytes).toString("base64");

test("small messages go as they are, and large ones compressed", async () => {
  const { held, putLarge, connect } = ends("small");
  putLarge("large", "a line that repeats\n".repeat(50_000));
  const { down } = await connect({ pieces: true });
  expect([down.names("work"), [...held.keys()].sort()]).toEqual([["small"], ["large", "small"]]);
  expect(down.pieceBytes).toBeLessThan(20_000);
});

test("smaller Works pass a backlog of large ones, and an edit waits for its own Work", async () => {
  const { held, put, putLarge, connect } = ends();
  const { hub, down } = await connect({ pieces: true });
  const pass = down.throttle();
  for (const name of ["first", "second", "third"]) putLarge(name, random(500_000));
  hub.sync();
  await pass(0);
  expect(down.pieceBytes).toBeLessThan(20_000);

  put("small");
  put("first", 2);
  putLarge("medium", random(10_000));
  for (const name of ["first", "medium", "small"]) hub.workChanged(name);
  await pass(30);
  expect([...held.keys()].sort()).toEqual(["medium", "small"]);
  await pass(1_000);
  expect([held.size, held.get("first")?.generation]).toEqual([5, 2]);
});

test("a large Work and a large status go on where their stream was cut", async () => {
  const { works, held, putLarge, report, connect } = ends("web");
  const first = await connect({ pieces: true });
  const [passDown, passUp] = [first.down.throttle(), first.up.throttle()];
  const [text, reason] = [random(300_000), random(300_000)];
  putLarge("large", text);
  first.hub.workChanged("large");
  report("web", reason);
  const hasHalf = ({ unfinished }: Json) => unfinished[0]?.offset > 200_000;
  while (!hasHalf(first.agent) || !hasHalf(first.hub)) {
    const [down, up] = [!hasHalf(first.agent), !hasHalf(first.hub)];
    await Promise.all([passDown(Number(down || up)), passUp(Number(down || up))]);
    if (held.has("large") || works.get("web")?.status) break;
  }
  expect([held.has("large"), works.get("web")?.status]).toEqual([false, undefined]);
  for (const end of [first.hub, first.agent]) end.close();

  const { down, up } = await connect({ pieces: true, after: first });
  expect(held.get("large")?.specJson === JSON.stringify({ text })).toBe(true);
  expect(works.get("web")?.status?.conditions?.[0]?.reason === reason).toBe(true);
  expect(Math.max(down.pieceBytes, up.pieceBytes)).toBeLessThan(160_000);
});

test("a Work that vanishes while its order is leaving is an orphan", async () => {
  const { works, putLarge, connect } = ends();
  const { hub, down } = await connect({ pieces: true });
  const pass = down.throttle();
  putLarge("large", random(100_000));
  hub.workChanged("large");
  await pass(1);
  works.delete("large");
  hub.workChanged("large");
  await pass(1_000);
  expect(hub.report?.orphans.names).toEqual(["large"]);
});

test("no Work overtakes a long digest", async () => {
  const { put, connect } = ends(...Array.from({ length: 1_500 }, (_, index) => `work-${index}`));
  const { hub, down } = await connect({ pieces: true });
  const pass = down.throttle();
  down.full = true;
  hub.sync();
  await pass(0);
  put("late");
  hub.workChanged("late");
  down.full = false;
  down.emit("drain");
  await pass(1_000);
  expect([down.names("work").at(-1), hub.report?.orphans.names]).toEqual(["late", []]);
});
