import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { makeCertificates } from "../../hack/fleet/certificates.ts";
import { CONFIG_MAPS, CRDS, EVENTS, PODS } from "../../kube/client/builtin.ts";
import { loadContext } from "../../kube/client/kubeconfig.ts";
import { isRejection, messageOf } from "../../kube/meta/errors.ts";
import { canonicalJson, parseJson } from "../../kube/meta/json.ts";
import { connect } from "../../kube/program/run.ts";
import { Discovery } from "../../kube/runtime/discovery.ts";
import { EventRecorder } from "../../kube/runtime/events.ts";
import { setFinalizer } from "../../kube/runtime/finalizers.ts";
import { createLogger } from "../../kube/telemetry/log.ts";
import { KubeServer } from "../support/kube-server.ts";

const server = new KubeServer();
const log = createLogger("silent");
const named = (name) => ({ namespace: "default", name });
const kindOf = (apiVersion, kind, plural, namespaced = true) => ({ apiVersion, kind, plural, namespaced });
const VERSION = { method: "GET", path: "/version" };

describe("objects", () => {
  test("a custom resource keeps every key and digit", async () => {
    const [client, widgets] = [server.client(), await server.defineKind("Widget")];
    const text =
      '{"Odd/key":["é😀",1.5],"__proto__":{"default":"yes"},"max":9223372036854775807,"n":-9007199254740993}';
    const created = await client.create(widgets, { metadata: named("a"), spec: parseJson(text) });
    await client.apply(widgets, { metadata: named("b"), spec: created.spec }, "test");
    await client.replace(widgets, created);
    expect((await client.list(widgets)).map(({ spec }) => canonicalJson(spec))).toEqual([text, text]);
    expect(await server.cluster.api.text("GET", "/apis/example.test/v1/namespaces/default/widgets/b")).toContain(text);
  });

  test("a NetworkPolicy keeps its `from`", async () => {
    const policies = kindOf("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");
    const spec = { podSelector: {}, ingress: [{ from: [{ podSelector: { matchLabels: { app: "web" } } }] }] };
    const client = server.client();
    await client.apply(policies, { metadata: named("a"), spec }, "test");
    expect((await client.get(policies, named("a"))).spec.ingress).toEqual(spec.ingress);
  });

  test("a name stays text", async () => {
    const roles = kindOf("rbac.authorization.k8s.io/v1", "Role", "roles");
    const client = server.client();
    const { metadata } = await client.create(roles, { metadata: named("Odd: a?b#c é") });
    expect((await client.get(roles, metadata)).metadata.uid).toBe(metadata.uid);
  });

  test("only a missing object is undefined", async () => {
    const client = server.client();
    expect(await client.get(CONFIG_MAPS, named("absent"))).toBeUndefined();
    expect(await client.get(CONFIG_MAPS, { namespace: "absent", name: "a" })).toBeUndefined();
    for (const unserved of [
      kindOf("absent.test/v1", "A", "as"),
      kindOf("apps/v1", "A", "as"),
      kindOf("v1", "A", "as"),
    ]) {
      await expect(client.get(unserved, named("a"))).rejects.toMatchObject({ status: 404 });
    }
    const nobody = server.client({ user: {} });
    await expect(nobody.get(CONFIG_MAPS, named("absent"))).rejects.toMatchObject({ status: 403 });
  });

  test("deleting by UID spares a successor", async () => {
    const client = server.client();
    const first = await client.create(CONFIG_MAPS, { metadata: named("reborn") });
    await client.delete(CONFIG_MAPS, first.metadata);
    await client.delete(CONFIG_MAPS, first.metadata);
    const second = await client.create(CONFIG_MAPS, { metadata: named("reborn") });
    await client.delete(CONFIG_MAPS, first.metadata);
    expect(await client.get(CONFIG_MAPS, named("reborn"))).toEqual(second);
  });

  test("a finalizer is changed only on the object as read", async () => {
    const client = server.client();
    const stale = await client.create(CONFIG_MAPS, { metadata: { ...named("held"), finalizers: ["a.test/a"] } });
    await setFinalizer(client, CONFIG_MAPS, stale, "b.test/b", true);
    await expect(setFinalizer(client, CONFIG_MAPS, stale, "a.test/a", false)).rejects.toMatchObject({ status: 409 });
    expect((await client.get(CONFIG_MAPS, named("held"))).metadata.finalizers).toEqual(["a.test/a", "b.test/b"]);
  });

  test.each([
    ["an unknown field", { unknown: 1 }],
    ["too much data", { data: { a: "x".repeat(1_100_000) } }],
    ["too large a request", { data: { a: "x".repeat(3_200_000) } }],
  ])("%s is a rejection", async (_, fields) => {
    const applying = server.client().apply(CONFIG_MAPS, { metadata: named("bad"), ...fields }, "test");
    await expect(applying).rejects.toSatisfy(isRejection);
  });

  test("events are recorded without repeats, and one that fails holds up no other", async () => {
    const client = server.client();
    const recorder = new EventRecorder(client, "recorder", log);
    const note = (reason) => ({ type: "Warning", reason, message: "x".repeat(2_000) });
    const node = { apiVersion: "v1", kind: "Node", metadata: { name: "Odd:name", uid: "1" } };
    recorder.record({ ...node, metadata: { namespace: "absent", name: "a", uid: "2" } }, note("Lost"));
    for (const reason of ["Down", "Down", "Up", "Down", "Last"]) recorder.record(node, note(reason));
    const reasons = async () => (await client.list(EVENTS, { fieldSelector: "source=recorder" })).map((e) => e.reason);
    await expect.poll(reasons).toContain("Last");
    expect((await reasons()).sort()).toEqual(["Down", "Down", "Last", "Up"]);
  });
});

describe("credentials", () => {
  const ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts";
  async function tokenOf(name) {
    await server.cluster.api.create(ACCOUNTS, { metadata: { name } });
    return (await server.cluster.api.create(`${ACCOUNTS}/${name}/token`, { spec: {} })).status.token;
  }
  async function whoAmI(client) {
    const reviews = kindOf("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", false);
    return (await client.create(reviews, { metadata: {} })).status.userInfo.username.split(":").at(-1);
  }
  /** A plugin that counts its runs, and answers with `outputs` in turn. */
  function plugin(name, ...outputs) {
    const runs = join(server.dir, name);
    const script = `const [runs, ...outputs] = process.argv.slice(1);
      fs.appendFileSync(runs, "x");
      console.log(outputs[fs.statSync(runs).size - 1] ?? outputs.at(-1));`;
    const exec = { command: process.execPath, args: ["-e", script, runs, ...outputs] };
    return { client: server.client({ user: { exec } }), runs: () => readFileSync(runs).length };
  }
  const answer = (token) => JSON.stringify({ kind: "ExecCredential", status: { token } });

  test("a program connects through a kubeconfig", async () => {
    expect(await whoAmI(await connect({ kubeconfig: server.cluster.kubeconfig }, "test"))).toBe("admin");
  });

  test.each([
    ["a call", false],
    ["a stream", true],
  ])("%s acts as the whole user that a kubeconfig impersonates", async (_, stream) => {
    const { user } = await loadContext({ kubeconfig: server.cluster.kubeconfig });
    const [groups, extra] = [["dev", "ops, night", "système"], { "example.com/scopes": ["a", "b"], "50% (é)": ["c"] }];
    const client = server.client({
      user: { ...user, as: "zoë", "as-uid": "7", "as-groups": groups, "as-user-extra": extra },
    });
    const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    const review = JSON.parse(await client.text({ method: "POST", path, body: {}, stream }));
    expect(review.status.userInfo).toEqual({
      username: "zoë",
      uid: "7",
      groups: [...groups, "system:authenticated"],
      extra,
    });
  });

  test("a token file is read again when its token is refused, and as time passes", async () => {
    const tokenFile = join(server.dir, "token");
    const client = server.client({ user: { tokenFile } });
    writeFileSync(tokenFile, "expired");
    await expect(whoAmI(client)).rejects.toMatchObject({ status: 401 });
    writeFileSync(tokenFile, `${await tokenOf("first")}\n`);
    expect(await whoAmI(client)).toBe("first");
    writeFileSync(tokenFile, await tokenOf("second"));
    vi.setSystemTime(Date.now() + 120_000);
    onTestFinished(() => vi.useRealTimers());
    expect(await whoAmI(client)).toBe("second");
  });

  test("concurrent calls share one run of a plugin, and one more when its token is refused", async () => {
    const { client, runs } = plugin("shared", answer("expired"), answer(await tokenOf("plugged")));
    expect(await Promise.all(Array.from({ length: 200 }, () => whoAmI(client)))).toEqual(Array(200).fill("plugged"));
    expect(runs()).toBe(2);
  });

  test("a plugin's garbled answer is not quoted", async () => {
    const message = await whoAmI(plugin("garbled", "hunter2").client).catch(messageOf);
    expect(message).toMatch(/^cannot get credentials/);
    expect(message).not.toContain("hunter2");
  });

  test("a plugin that hangs holds no call past its signal", async () => {
    const release = join(server.dir, "release");
    const script = "setInterval(() => fs.rm(process.argv[1], (absent) => absent || process.exit(1)), 20)";
    const client = server.client({ user: { exec: { command: process.execPath, args: ["-e", script, release] } } });
    onTestFinished(async () => {
      writeFileSync(release, "");
      await vi.waitUntil(() => !existsSync(release), { timeout: 30_000 });
    });
    await expect(client.until(AbortSignal.timeout(50)).text(VERSION)).rejects.toMatchObject({ name: "TimeoutError" });
  });
});

describe("deadlines", () => {
  test.each(["an open", "a new"])("silence on %s connection ends a call, and the next one works", async (which) => {
    const proxy = await server.proxy();
    const client = server.client({ through: proxy });
    if (which === "an open") await Promise.all([client.text(VERSION), client.text(VERSION)]);
    proxy.stall();
    const message = await client.text({ ...VERSION, timeoutMs: 200 }).catch(messageOf);
    expect(message).toBe(`cannot reach ${client.server}: no answer within 200 ms`);
    proxy.resume();
    expect(await client.request(VERSION)).toHaveProperty("gitVersion");
  });

  test("a call ends with its signal, even while connecting, and is not sent later", async () => {
    const proxy = await server.proxy();
    const [client, stop] = [server.client({ through: proxy }), new AbortController()];
    proxy.stall();
    const creating = client.until(stop.signal).create(CONFIG_MAPS, { metadata: named("late") });
    await expect.poll(() => proxy.accepted).toBe(1);
    stop.abort();
    await expect(creating).rejects.toBe(stop.signal.reason);
    proxy.resume();
    await expect(client.create(CONFIG_MAPS, { metadata: named("late") })).resolves.toBeDefined();
  });

  test("Retry-After is obeyed while it fits the deadline", async () => {
    const client = server.client();
    const [labels, metadata] = [{ app: "guarded" }, named("guarded")];
    await client.apply(kindOf("v1", "ServiceAccount", "serviceaccounts"), { metadata: named("default") }, "test");
    await client.create(PODS, { metadata: { ...metadata, labels }, spec: { containers: [{ name: "a", image: "a" }] } });
    await client.patch(PODS, metadata, { status: { phase: "Running" } }, "status");
    // No controller processes this budget, so the server asks evictions to come back in ten seconds.
    const budgets = kindOf("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
    await client.create(budgets, { metadata, spec: { minAvailable: 1, selector: { matchLabels: labels } } });
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata };
    const eviction = { method: "POST", path: "/api/v1/namespaces/default/pods/guarded/eviction", body };
    const refusals = async () =>
      (await server.cluster.api.text("GET", "/metrics")).match(
        /^apiserver_request_total.*"429".*eviction.* (\d+)$/m,
      )?.[1];

    await expect(client.text({ ...eviction, timeoutMs: 9_000 })).rejects.toMatchObject({ status: 429 });
    const evicting = client.request(eviction);
    await expect.poll(refusals).toBe("2");
    await client.delete(budgets, metadata);
    expect(await evicting).toMatchObject({ status: "Success" });
    expect(await refusals()).toBe("2");
  });
});

describe("discovery", () => {
  test("follows a CRD's coming and going unasked", async () => {
    const client = server.client();
    const discovery = await Discovery.start(client, log);
    expect(discovery.find(PODS)).toMatchObject({ ...PODS, subresources: expect.arrayContaining(["status"]) });
    let announced = [];
    discovery.onChange(() => {
      announced = discovery.versionsOf("Gadget.example.test");
    }, client.signal);

    // Polling gives up before the periodic refresh is due.
    const gadgets = await server.defineKind("Gadget");
    await expect.poll(() => announced).toMatchObject([{ ...gadgets, watchable: true }]);
    expect(await discovery.confirmServed(gadgets)).toBe(true);
    await client.delete(CRDS, { name: "gadgets.example.test" });
    await expect.poll(() => announced).toEqual([]);
    await expect.poll(() => discovery.confirmServed(gadgets)).toBe(false);
  });

  test("keeps the kinds of an aggregated API that is down", async () => {
    const samples = kindOf("aggregated.test/v1", "Sample", "samples");
    const resources = [{ name: "samples", singularName: "sample", kind: "Sample", namespaced: true, verbs: ["list"] }];
    const extension = createServer((await makeCertificates("extension")).server, ({ url }, response) => {
      response.writeHead(url.startsWith("/apis/aggregated.test/v1") ? 200 : 404, {
        "content-type": "application/json",
      });
      response.end(
        JSON.stringify({ kind: "APIResourceList", apiVersion: "v1", groupVersion: samples.apiVersion, resources }),
      );
    });
    await once(extension.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => extension.close().closeAllConnections());
    const client = server.client();
    const service = { metadata: named("extension"), spec: { type: "ExternalName", externalName: "127.0.0.1" } };
    await client.create(kindOf("v1", "Service", "services"), service);
    const apiServices = kindOf("apiregistration.k8s.io/v1", "APIService", "apiservices", false);
    const { metadata } = await client.create(apiServices, {
      metadata: { name: "v1.aggregated.test" },
      spec: {
        group: "aggregated.test",
        version: "v1",
        service: { ...service.metadata, port: extension.address().port },
        insecureSkipTLSVerify: true,
        groupPriorityMinimum: 100,
        versionPriority: 1,
      },
    });
    await expect.poll(async () => (await Discovery.start(server.client(), log)).find(samples)).toBeDefined();
    const discovery = await Discovery.start(client, log);

    // The server remembers nothing of another Service, so it now lists the group without its kinds.
    await client.patch(apiServices, metadata, { spec: { service: { name: "absent" } } });
    await expect.poll(async () => (await Discovery.start(server.client(), log)).find(samples)).toBeUndefined();
    await server.defineKind("Nudge");
    await expect.poll(() => discovery.stale).toEqual([samples.apiVersion]);
    expect(discovery.find(samples)).toMatchObject(samples);
    await expect(discovery.confirmServed(samples)).rejects.toMatchObject({ status: 503 });
  });
});
