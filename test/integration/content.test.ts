import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Client, connect } from "../../client/index.ts";
import { toContent } from "../../kube/api/content.ts";
import { Annotation, HUB_NAMESPACE, Label } from "../../kube/api/keys.ts";
import { clusterPolicyFor, onClusters, work } from "../support/manifests.ts";
import type { Json } from "../support/server.ts";
import { agent, answered, core, keyOf, member, rig, withdraw } from "./agent/rig.ts";

let endpoint: { address: string; ca: string };
let admin: Client;
let adminToken: string;
const clients: Client[] = [];

const clientWith = (token: string) => clients[clients.push(connect({ ...endpoint, token })) - 1] as Client;

async function tokenOf(namespace: string, name: string, binding: string[]) {
  await rig.hub.kubectl(["create", "serviceaccount", name, "-n", namespace]);
  await rig.hub.kubectl(["create", ...binding, name, `--serviceaccount=${namespace}:${name}`, "-n", namespace]);
  return rig.hub.kubectl(["create", "token", name, "-n", namespace]);
}

beforeAll(async () => {
  const { data } = await rig.hub.get("ConfigMap", `${HUB_NAMESPACE}/hub-info`);
  endpoint = { address: data.address, ca: data["ca.crt"] };
  adminToken = await tokenOf("default", "admin", ["clusterrolebinding", "--clusterrole=cluster-admin"]);
  admin = clientWith(adminToken);
});
afterAll(() => {
  for (const client of clients) client.close();
});

const ownerOf = (name: string) => `ClusterBundle.towline.dev/${name}`;
const config = (namespace: string, name: string, value: string) =>
  core("ConfigMap", namespace, name, { data: { value } });
const dataOf = async (key: string) => (await member().get("ConfigMap", key))?.data.value;
/** On a new connection, as in the command. */
const upload = (name: string, manifests: Json[]) => clientWith(adminToken).uploadBundle({ name, manifests });

/** A hand-written Work that names content of the ClusterBundle of the same name. */
function createWork(name: string, hash: string, { edits, annotations }: Json = {}) {
  const draft = work("member1", name, [], { workload: { content: { hash, edits } }, bundle: {} });
  draft.metadata.annotations = { [Annotation.contentOwner]: ownerOf(name), ...annotations };
  return rig.hub.create(draft);
}

const pointAt = (name: string, hash: string) =>
  rig.hub.patch("Work", keyOf(name), { spec: { workload: { content: { hash } } } });

const naming = (name: string, content: string) => ({
  apiVersion: "towline.dev/v1alpha1",
  kind: "ClusterBundle",
  metadata: { name },
  spec: { content },
});

async function metric(name: string) {
  const page = await (await fetch(`${rig.fleet.hubs[0]?.probeUrl}/metrics`)).text();
  return Number(new RegExp(`^${name} (\\S+)`, "m").exec(page)?.[1]);
}

/** Each Secret's namespace and name, with its version. */
async function secrets(server: Json, selector: string): Promise<Map<string, string>> {
  const path = `/api/v1/secrets?labelSelector=${encodeURIComponent(selector)}`;
  const { items } = await server.cluster.api.get(path);
  return new Map(
    items.map(({ metadata }: Json) => [`${metadata.namespace}/${metadata.name}`, metadata.resourceVersion]),
  );
}
const onHub = () => secrets(rig.hub, Label.contentOf);
const inStore = () => secrets(member(), "towline.dev/store=chunk");
const written = (before: Map<string, string>, after: Map<string, string>) =>
  [...after].filter(([key, version]) => before.get(key) !== version).length;

test("a manifest that fits in no Secret arrives, and is repaired after a restart with the hub away", {
  timeout: 300_000,
}, async () => {
  const namespace = await rig.namespace();
  const large = config(namespace, "large", randomBytes(780_000).toString("base64"));
  large.metadata.annotations = { more: randomBytes(190_000).toString("base64") };
  const manifests = [large, config(namespace, "small", "shared")];
  const { hash, sentBytes } = await upload("away", manifests);
  expect(sentBytes).toBeGreaterThan(950_000);
  expect(await admin.downloadBundle({ name: "away", hash })).toEqual(manifests);
  await answered(await createWork("away", hash, { edits: [{ ordinal: 1, path: ["data", "value"], json: '"own"' }] }));

  await rig.fleet.hubs[0]?.stop();
  await agent().stop("SIGKILL");
  await member().delete("ConfigMap", `${namespace}/large`);
  await member().patch("ConfigMap", `${namespace}/small`, { data: { value: "drift" } });
  await agent().start({ wait: false });
  await expect.poll(() => dataOf(`${namespace}/small`)).toBe("own");
  await expect.poll(async () => (await dataOf(`${namespace}/large`)) === large.data.value).toBe(true);

  // A running agent writes lost chunks again from memory.
  const chunks = [...(await inStore()).keys()];
  await member().patch("Secret", chunks[0] as string, { data: { stray: "AA==" } });
  await member().delete("Secret", chunks[1] as string);
  await expect.poll(async () => [...(await inStore()).keys()]).toEqual(chunks);
  await expect.poll(async () => (await member().get("Secret", chunks[0] as string))?.data.stray).toBeUndefined();

  // One that starts without them removes nothing, and fetches them once it can.
  const { uid } = (await member().get("ConfigMap", `${namespace}/large`)).metadata;
  await agent().stop("SIGKILL");
  for (const key of chunks) await member().delete("Secret", key);
  await member().delete("ConfigMap", `${namespace}/small`);
  await agent().start({ wait: false });
  await rig.fleet.hubs[0]?.start();
  await expect.poll(() => dataOf(`${namespace}/small`)).toBe("own");
  expect((await member().get("ConfigMap", `${namespace}/large`)).metadata.uid).toBe(uid);
  expect([...(await inStore()).keys()]).toEqual(chunks);

  await withdraw("away");
  expect(await member().get("ConfigMap", `${namespace}/large`)).toBeUndefined();
  expect((await inStore()).size).toBe(0);
});

test("content that the hub lacks changes nothing, and a withdrawal does not wait for it", async () => {
  const namespace = await rig.namespace();
  const kept = config(namespace, "kept", "data");
  kept.metadata.annotations = { [Annotation.retain]: "true" };
  const version = (value: string) => [config(namespace, "conf", value), kept];
  const missing = { status: "False", reason: "ContentMissing" };
  await answered(await createWork("late", (await upload("late", version("1"))).hash));

  // Another Bundle's content is out of reach, although its hash is known.
  const second = await pointAt("late", (await upload("other", version("2"))).hash);
  await answered(second, missing);
  expect(await dataOf(`${namespace}/conf`)).toBe("1");
  await upload("late", version("2"));
  await answered(second);
  expect(await dataOf(`${namespace}/conf`)).toBe("2");

  await answered(await pointAt("late", toContent(version("3")).hash), missing);
  await rig.hub.patch("Work", keyOf("late"), { metadata: { annotations: { [Annotation.retainedBecause]: "a test" } } });
  await withdraw("late");
  expect([await dataOf(`${namespace}/conf`), await dataOf(`${namespace}/kept`)]).toEqual([undefined, "data"]);
});

test("uploads and downloads need rights on that Bundle, and keep the limits", async () => {
  const namespace = await rig.namespace();
  await rig.hub.kubectl([
    "create",
    "role",
    "maker",
    "--verb=create",
    "--resource=bundles.towline.dev",
    "-n",
    namespace,
  ]);
  const maker = clientWith(await tokenOf(namespace, "maker", ["rolebinding", "--role=maker"]));
  const [bundle, denied] = [
    { namespace, name: "mine", manifests: [config(namespace, "a", "1")] },
    { code: "PERMISSION_DENIED" },
  ];

  const { hash } = await maker.uploadBundle(bundle);
  await expect(maker.downloadBundle({ ...bundle, hash })).rejects.toMatchObject(denied);
  await expect(maker.uploadBundle({ ...bundle, namespace: "default" })).rejects.toMatchObject(denied);
  await expect(maker.uploadBundle({ ...bundle, namespace: undefined })).rejects.toMatchObject(denied);
  await rig.hub.create({
    apiVersion: "towline.dev/v1alpha1",
    kind: "Bundle",
    metadata: { namespace, name: "mine" },
    spec: { content: hash },
  });
  await expect(maker.uploadBundle(bundle)).rejects.toMatchObject(denied);
  await expect(admin.downloadBundle({ namespace, name: "yours", hash })).rejects.toMatchObject({ code: "NOT_FOUND" });

  const many = (count: number, value: string) =>
    Array.from({ length: count }, (_, at) => config(namespace, `c${at}`, value));
  const before = [...(await onHub()).keys()];
  await expect(upload("many", many(5_001, ""))).rejects.toThrow("at most 5000 objects");
  await expect(upload("long", many(40, "x".repeat(1_000_000)))).rejects.toThrow("at most 32 MiB");
  expect([...(await onHub()).keys()]).toEqual(before);
});

test("only content that nothing names is collected", async () => {
  const namespace = await rig.namespace();
  const version = (value: string) => [config(namespace, "conf", value)];
  const hashes: string[] = [];
  for (const value of ["work", "bundle", "nothing"]) hashes.push((await upload("swept", version(value))).hash);
  const [ofWork, ofBundle, ofNothing] = hashes as [string, string, string];
  await answered(await createWork("swept", ofWork));
  await rig.hub.create(naming("swept", ofBundle));
  const owned = async () =>
    (await rig.hub.list("Secret", HUB_NAMESPACE)).filter(
      ({ metadata }) => metadata.annotations?.[Annotation.contentOwner] === ownerOf("swept"),
    );
  const marked = async () => (await owned()).filter(({ metadata }) => metadata.annotations[Annotation.unusedSince]);
  const markAll = async (since: Date) => {
    const metadata = { annotations: { [Annotation.unusedSince]: since.toISOString() } };
    for (const secret of await owned())
      await rig.hub.patch("Secret", `${HUB_NAMESPACE}/${secret.metadata.name}`, { metadata });
  };

  await markAll(new Date(0));
  await expect.poll(async () => [(await owned()).length, (await marked()).length]).toEqual([6, 0]);
  await expect(admin.downloadBundle({ name: "swept", hash: ofNothing })).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(await admin.downloadBundle({ name: "swept", hash: ofBundle })).toEqual(version("bundle"));

  // Storing content again takes its marks off.
  await markAll(new Date());
  for (const value of ["work", "bundle"]) expect((await upload("swept", version(value))).sentBytes).toBe(0);
  expect(await marked()).toEqual([]);

  await withdraw("swept");
  await rig.hub.delete("ClusterBundle", "swept");
  await rig.hub.untilGone("ClusterBundle", "swept");
  await markAll(new Date(0));
  await expect.poll(owned).toEqual([]);
});

test("a Bundle that is restored without its content changes nothing, until that is restored too", async () => {
  const namespace = await rig.namespace();
  const { hash } = await upload("saved", [config(namespace, "conf", "1")]);
  const bundle = naming("saved", hash);
  await rig.hub.create(clusterPolicyFor(bundle, onClusters("member1"), "saved"), bundle);
  await rig.hub.untilCondition("ClusterBundle", "saved", { type: "Ready", status: "True" });
  const { uid } = (await member().get("ConfigMap", `${namespace}/conf`)).metadata;

  const exported = (await rig.hub.list("Secret", HUB_NAMESPACE))
    .filter(({ metadata }) => metadata.annotations?.[Annotation.contentOwner] === ownerOf("saved"))
    .map(({ metadata: { namespace, name, labels, annotations }, type, data }) => ({
      ...core("Secret", namespace, name, { type, data }),
      metadata: { namespace, name, labels, annotations },
    }));
  for (const { metadata } of exported) await rig.hub.delete("Secret", `${HUB_NAMESPACE}/${metadata.name}`);
  await rig.hub.untilCondition("ClusterBundle", "saved", { type: "Ready", status: "False", reason: "ContentMissing" });
  await rig.hub.create(...exported);
  await rig.hub.untilCondition("ClusterBundle", "saved", { type: "Ready", status: "True" });
  expect((await member().get("ConfigMap", `${namespace}/conf`)).metadata.uid).toBe(uid);

  await rig.hub.delete("ClusterBundle", "saved");
  await member().untilGone("ConfigMap", `${namespace}/conf`);
});

test("20 MiB in 2,000 objects arrive, and an edit to one sends about that one", { timeout: 300_000 }, async ({
  annotate,
}) => {
  const namespace = await rig.namespace();
  const text = () => randomBytes(1_320).toString("hex").repeat(4);
  const manifests = Array.from({ length: 2_000 }, (_, at) => config(namespace, `c${at}`, text()));
  expect(JSON.stringify(manifests).length).toBeGreaterThan(20 * 2 ** 20);
  const first = await upload("large", manifests);
  const bundle = naming("large", first.hash);
  await rig.hub.create(clusterPolicyFor(bundle, onClusters("member1"), "large"), bundle);
  const ready = async () =>
    (await rig.hub.get("ClusterBundle", "large")).status?.conditions.find(({ type }: Json) => type === "Ready");
  const untilReady = (observedGeneration: number) =>
    expect.poll(ready, { timeout: 240_000, interval: 1_000 }).toMatchObject({ status: "True", observedGeneration });
  await untilReady(1);
  expect(await dataOf(`${namespace}/c1999`)).toBe(manifests[1_999]?.data.value);
  expect(await metric("towline_content_bytes")).toBeGreaterThan(first.sentBytes);

  const sent = async () => [await metric("towline_blobs_sent_total"), await metric("towline_blob_bytes_sent_total")];
  const [[blobsBefore = 0, bytesBefore = 0], hubBefore, storeBefore] = [await sent(), await onHub(), await inStore()];
  const edited = config(namespace, "c1000", text());
  const second = await upload("large", manifests.with(1_000, edited));
  await rig.hub.patch("ClusterBundle", "large", { spec: { content: second.hash } });
  await untilReady(2);

  expect(await dataOf(`${namespace}/c1000`)).toBe(edited.data.value);
  expect(second.sentBytes).toBeLessThan(8_000);
  expect(await sent()).toEqual([blobsBefore + 3, bytesBefore + second.sentBytes]);
  // The root, one group, and on the hub the head.
  expect(
    (await onHub())
      .keys()
      .filter((key) => !hubBefore.has(key))
      .toArray(),
  ).toHaveLength(3);
  // The agent applies and reports an update without waiting for its store.
  const stored = async () => {
    const now = await inStore();
    return { written: written(storeBefore, now), size: now.size };
  };
  await expect.poll(stored).toEqual({ written: 2, size: storeBefore.size });
  const sizes = { jsonBytes: JSON.stringify(manifests).length, editedJsonBytes: JSON.stringify(edited).length };
  await annotate(JSON.stringify({ ...sizes, firstSentBytes: first.sentBytes, editSentBytes: second.sentBytes }));
});
