// One fleet is saved, loses its hub, and is restored. The tests run in order. The members run no controllers.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { refreshGarbageCollector } from "../../hack/fleet/controllers.ts";
import { restoreSnapshot } from "../support/hub-backup.ts";
import { byWeights, configMap, crd, deployment, onClusters, policyFor, work } from "../support/manifests.ts";
import { metricOf, runToEnd } from "../support/programs.ts";
import type { Json } from "../support/server.ts";
import { TestFleet } from "../support/test-fleet.ts";
import { CLAIM, claim, keyOf, secret } from "./loss/rig.ts";

const t = new TestFleet({ separateHubEtcd: true, hubFlags: ["--withdrawal-limit", "2", "--reconnect-grace", "1s"] });
beforeEach(({ onTestFailed }) => onTestFailed(() => t.printLogs()));

const NS = "shop";
const BOTH = onClusters("member1", "member2");
const MEMBERS = [1, 2];
const [FILE, KEY] = ["hub.age", "key.txt"].map((name) => join(t.dir, name));
const TEMPLATES = ["ConfigMap", "Secret", "Deployment", "Service", "Job", CLAIM, "Widget"];
const DEFINITIONS = ["KindRule", "ResourceInterpreterCustomization"];
const DIVIDED = ["a", "b", "c", "d", "e", "f"];
let recipient: string;
let saved: { members: Json; hub: Json };

const hub = () => t.fleet.hubs[0];
const towline = (...args: string[]) =>
  runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: t.hub.cluster.kubeconfig, namespace: NS }, ...args);
const restore = (...flags: string[]) => towline("restore", FILE, "--key-file", KEY, ...flags);
const failure = (text: string | RegExp) => ({ code: 1, stderr: expect.stringMatching(text) });
const held = () => metricOf(hub(), "towline_held_withdrawals");
const readiness = async () => (await fetch(`${hub().probeUrl}/readyz`)).text();
const namespace = (name: string) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
const foo = (...manifests: Json[]) => ({
  apiVersion: "toolkit.firefly.io/v1alpha1",
  kind: "Foo",
  metadata: { namespace: NS, name: "foo" },
  spec: { manifests },
});
const helmRecord = (namespace: string) => ({
  ...secret(namespace, "sh.helm.release.v1.x.v1"),
  type: "helm.sh/release.v1",
});
const service = (namespace: string, nodePort?: number) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { namespace, name: "web" },
  spec: { type: "NodePort", ports: [{ port: 80, nodePort }] },
});

async function succeeds(...args: string[]) {
  const result = await towline(...args);
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

/** The version of every object that the members have from us, and of the agents' certificates. */
async function inMembers() {
  await t.settled();
  const found: Json = {};
  for (const member of MEMBERS.map((number) => t.member(number))) {
    for (const kind of [...TEMPLATES, "Namespace", "CustomResourceDefinition"]) {
      for (const object of await member.list(kind)) {
        const { name, namespace, labels, resourceVersion } = object.metadata;
        if (namespace === NS || labels?.["karmada.io/managed"] || name === "towline-agent-credentials")
          found[`${member.cluster.name} ${kind} ${keyOf(object)}`] = resourceVersion;
      }
    }
  }
  return found;
}

/** What users wrote on the hub, with who wrote each field, and what the hub made of it. */
async function onHub() {
  const found: Json = {};
  for (const kind of [...TEMPLATES, "PropagationPolicy", "Bundle", "Foo", "RoleBinding", ...DEFINITIONS]) {
    for (const { metadata, data, spec } of await t.hub.list(kind, NS)) {
      const entries = metadata.managedFields?.filter(({ subresource }: Json) => !subresource);
      for (const entry of entries ?? []) entry.time = undefined;
      const writers = JSON.stringify(entries)?.replace(metadata.ownerReferences?.[0].uid, "its owner");
      const owners = metadata.ownerReferences?.map(({ name }: Json) => name);
      found[`${kind} ${metadata.name}`] = { data, spec: kind === "Job" || spec, writers, owners };
    }
  }
  for (const { metadata, spec } of await t.hub.list("Work")) {
    found[`Work ${keyOf({ metadata })}`] = { spec, lineage: metadata.annotations?.["towline.dev/lineage"] };
  }
  for (const { metadata, spec } of await t.hub.list("ResourceBinding"))
    found[`binding ${metadata.name}`] = spec.clusters;
  return found;
}

/** Empties the hub's API server, and starts a hub on it, which makes a CA of its own. */
async function freshHub(...flags: string[]) {
  await hub().stop();
  await restoreSnapshot(t.fleet.plane);
  await hub().start({ flags });
}

/** Resolves once each agent has spoken of every Work of its cluster. */
async function untilBack() {
  for (const number of MEMBERS) await t.hub.until("Cluster", `member${number}`, { status: { connection: {} } });
  const isUp = async ({ probeUrl }: { probeUrl: string }) => (await fetch(`${probeUrl}/readyz`)).ok;
  await expect.poll(() => Promise.all([...t.fleet.agents.values()].map(isUp))).toEqual([true, true]);
  await t.settled();
}

test("a fleet at work is saved in one file that shows nothing", async () => {
  const { hub } = t;
  const place = (object: Json, spec = BOTH) =>
    hub.create(policyFor(object, spec, `${object.kind.toLowerCase()}-${object.metadata.name}`), object);
  await hub.create(namespace(NS), crd("Widget"), helmRecord(NS), helmRecord("towline-system"));
  await hub.kubectl(["create", "rolebinding", "team", "-n", NS, "--clusterrole=edit", "--user=ada"]);
  for (const number of MEMBERS) await t.member(number).create(crd("Widget"));

  // Which cluster gets the odd replica was drawn from the template's UID.
  for (const name of DIVIDED) await place(deployment(NS, name, 3), byWeights({ member1: 1, member2: 1 }));
  const applied = deployment(NS, "applied");
  applied.spec.replicas = undefined;
  await hub.create(policyFor(applied, BOTH, "applied"));
  await hub.kubectl(["apply", "--server-side", "-f", "-"], JSON.stringify(applied));
  await place(service(NS));
  await place(secret(NS, "login"));
  const pod = { restartPolicy: "Never", containers: [{ name: "run", image: "run:1" }] };
  const job = { apiVersion: "batch/v1", kind: "Job", metadata: { namespace: NS, name: "run" } };
  await place({ ...job, spec: { template: { spec: pod } } });
  const widget = { apiVersion: "example.test/v1", kind: "Widget", metadata: { namespace: NS, name: "odd" } };
  const healthInterpretation = { luaScript: "function InterpretHealth() return true end" };
  await hub.create(
    {
      apiVersion: "towline.dev/v1alpha1",
      kind: "KindRule",
      metadata: { name: "widget" },
      spec: { target: { group: "example.test", kind: "Widget" }, pods: [{ template: ".spec.pod" }] },
    },
    {
      apiVersion: "config.karmada.io/v1alpha1",
      kind: "ResourceInterpreterCustomization",
      metadata: { name: "widget" },
      spec: { target: { apiVersion: widget.apiVersion, kind: "Widget" }, customizations: { healthInterpretation } },
    },
  );
  await place({ ...widget, spec: { text: "one\u2028two" } });
  await hub.kubectl(["patch", "widget/odd", "-n", NS, "--type=merge", "-p", '{"spec":{"big":9007199254740993}}']);
  // Its owner comes later in the file.
  const { uid } = (await hub.get("Widget", `${NS}/odd`)).metadata;
  const owned = configMap(NS, "owned");
  owned.metadata.ownerReferences = [{ apiVersion: widget.apiVersion, kind: "Widget", name: "odd", uid }];
  const leaving = configMap(NS, "leaving");
  leaving.metadata.finalizers = ["example.test/wait"];
  await hub.create(owned, leaving, foo(configMap(NS, "from-foo")), work("member1", "own", [claim(NS, "own")]));
  await hub.delete("ConfigMap", `${NS}/leaving`);

  const manifests = join(t.dir, "bundle.json");
  writeFileSync(manifests, JSON.stringify(configMap(NS, "bundled")));
  await succeeds("bundle", "apply", "app", "-f", manifests, "--clusters", "member1,member2");

  const staged = configMap(NS, "staged", { version: "1" });
  const stages = [
    { name: "canary", clusters: { clusterNames: ["member1"] } },
    { name: "rest", approval: "Manual" },
  ];
  const rolloutPolicy = { ...policyFor(staged, { stages }), apiVersion: "towline.dev/v1alpha1", kind: "RolloutPolicy" };
  await hub.create(rolloutPolicy);
  await place(staged);
  await t.member(2).until("ConfigMap", `${NS}/staged`);
  await hub.until("WorkloadRollout", `${NS}/staged-configmap`, { status: { phase: "Complete" } });
  await hub.patch("ConfigMap", `${NS}/staged`, { data: { version: "2" } });
  await hub.until("WorkloadRollout", `${NS}/staged-configmap`, { status: { phase: "AwaitingApproval" } });

  await place(claim(NS, "data"), onClusters("member2"));
  await t.member(2).until(CLAIM, `${NS}/data`);
  await hub.patch("PropagationPolicy", `${NS}/persistentvolumeclaim-data`, {
    spec: { placement: { clusterAffinity: { clusterNames: ["member1"] } } },
  });
  await t.member(1).until(CLAIM, `${NS}/data`);
  await t.member(1).patch(CLAIM, `${NS}/data`, { status: { phase: "Bound" } }, "status");
  await hub.until("Cluster", "member2", { status: { retained: { count: 1 } } });

  const maps = ["x", "y", "z"].map((name) => configMap(NS, name));
  const resourceSelectors = maps.map(({ metadata: { name } }) => ({ apiVersion: "v1", kind: "ConfigMap", name }));
  await hub.create(policyFor(maps[0], { ...BOTH, resourceSelectors }, "maps"), ...maps);
  for (const map of maps) await t.member(2).until("ConfigMap", keyOf(map));
  await hub.patch("PropagationPolicy", `${NS}/maps`, { spec: onClusters("member1") });
  await expect.poll(held).toBe(3);

  await hub.patch("Deployment", `${NS}/a`, { spec: { minReadySeconds: 5 } });
  for (const member of MEMBERS.map((number) => t.member(number))) {
    await member.until("Deployment", `${NS}/a`, { spec: { minReadySeconds: 5 } });
    for (const name of ["bundled", "from-foo"]) await member.until("ConfigMap", `${NS}/${name}`);
  }
  saved = { members: await inMembers(), hub: await onHub() };
  expect(Object.keys(saved.members)).toEqual(
    expect.arrayContaining([`member1 Job ${NS}/run`, `member2 Widget ${NS}/odd`, `member2 Service ${NS}/web`]),
  );

  recipient = (await succeeds("backup-key", KEY)).trim();
  expect(await succeeds("backup", FILE, "--recipient", recipient)).toMatch(/^Saved \d+ objects in /);
  for (const file of [FILE, KEY]) expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readFileSync(FILE, "latin1")).toMatch(/^age-encryption\.org\/v1\n/);
  const listing = await succeeds("restore", FILE, "--key-file", KEY, "--dry-run");
  expect(listing).toMatch(/^Cluster\.cluster\.karmada\.io +2$/m);
  // A fresh hub has its own of these.
  expect(listing).not.toMatch(
    /^(ClusterRole|APIService|FlowSchema|Lease|Event|ValidatingAdmissionPolicy|ServiceCIDR)\b/m,
  );
});

test("a wrong key, a file that is cut short and a hub that is in use are refused, and nothing is written", async () => {
  const [otherKey, cut] = ["other.txt", "cut.age"].map((name) => join(t.dir, name));
  await succeeds("backup-key", otherKey);
  writeFileSync(cut, readFileSync(FILE).subarray(0, -1));
  const before = (await t.hub.cluster.api.text("GET", "/metrics")).match(
    /^apiserver_request_total.*"configmaps".*"POST".*/gm,
  );

  expect(await towline("restore", FILE, "--key-file", otherKey)).toMatchObject(failure("does not open it"));
  expect(await towline("restore", cut, "--key-file", KEY)).toMatchObject(failure("cut short or damaged"));
  expect(await restore()).toMatchObject(failure(/this hub is in use: it has \w+/));
  expect(await towline("backup", FILE, "--recipient", recipient)).toMatchObject(failure("exists already"));
  expect(await towline("backup-key", KEY)).toMatchObject(failure("EEXIST"));

  const after = (await t.hub.cluster.api.text("GET", "/metrics")).match(
    /^apiserver_request_total.*"configmaps".*"POST".*/gm,
  );
  expect(after).toEqual(before);
});

const DIR = join(t.dir, "backups");
const scheduled = () => towline("backup", "--dir", DIR, "--keep", "2", "--recipient", recipient);

test("a folder keeps its newest backups, and whatever else is in it", async () => {
  mkdirSync(DIR);
  const old = ["towline-20200101T000000.000Z.age", "towline-20200102T000000.000Z.age"];
  for (const name of [...old, "notes.age"]) writeFileSync(join(DIR, name), "");

  expect(await scheduled()).toMatchObject({ code: 0 });

  expect(readdirSync(DIR).sort()).toEqual(["notes.age", old[1], expect.stringMatching(/^towline-.*Z\.age$/)]);
});

test("a fresh hub does not push the lost one's backups out of the folder", async () => {
  await freshHub();
  await refreshGarbageCollector(t.fleet.plane.supervisor, t.hub.cluster);
  const before = readdirSync(DIR);

  expect(await scheduled()).toMatchObject({ code: 0, stderr: expect.stringContaining("nothing was saved") });

  expect(readdirSync(DIR)).toEqual(before);
});

const squatter = () => service("default", saved.hub["Service web"].spec.ports[0].nodePort);

test("a restore that stops halfway leaves the hub paused, also after a restart", async () => {
  await t.hub.create(squatter());

  expect(await restore()).toMatchObject(failure(/not restored: Service shop\/web: .*allocated[\s\S]*stays paused/));

  expect(await readiness()).toContain("paused until towline restore has finished");
  await hub().restart({ wait: false });
  await expect.poll(() => readiness().catch(String)).toContain("paused until towline restore has finished");
  expect(await t.hub.list("Deployment", NS)).not.toEqual([]);
  expect(await t.hub.list("Work")).toEqual([]);
  expect(await scheduled()).toMatchObject(failure("only partly restored"));
  const other = join(DIR, readdirSync(DIR).sort().at(-1));
  expect(await towline("restore", other, "--key-file", KEY)).toMatchObject(failure("holds part of the backup of"));
});

test("run again, it finishes: the agents come back with no token, and no object in a member changes", async () => {
  await t.hub.delete("Service", "default/web");

  expect(await restore()).toMatchObject({ code: 0, stdout: expect.stringContaining("The hub runs again"), stderr: "" });

  await untilBack();
  // Some Works are restored without a status, and the agents' answers to them wait for a burst to end.
  await expect.poll(async () => (await t.hub.list("Work")).filter(({ status }) => !status).map(keyOf)).toEqual([]);
  expect(await inMembers()).toEqual(saved.members);
  expect(await onHub()).toEqual(saved.hub);
  expect((await t.hub.list("Work")).filter(({ status }) => !status || status.heldVersion).map(keyOf)).toEqual([]);
  expect((await t.hub.list("Cluster")).map(({ status }) => status.orphanedWorks)).toEqual([undefined, undefined]);
  expect(await t.hub.get("Secret", keyOf(helmRecord("towline-system")))).toBeUndefined();
  expect((await t.hub.get("ConfigMap", `${NS}/leaving`)).metadata.deletionTimestamp).toBeDefined();
  expect(await t.hub.kubectl(["get", "widget/odd", "-n", NS, "-o", "json"])).toContain("9007199254740993");
  const { uid } = (await t.hub.get("Widget", `${NS}/odd`)).metadata;
  expect((await t.hub.get("ConfigMap", `${NS}/owned`)).metadata.ownerReferences).toMatchObject([{ uid }]);
  const { retained } = (await t.hub.get("Cluster", "member2")).status;
  expect(retained.objects).toMatchObject([{ kind: CLAIM, name: "data" }]);
});

test("the restored hub goes on where the old one stopped", async () => {
  await t.hub.until("WorkloadRollout", `${NS}/staged-configmap`, { status: { phase: "AwaitingApproval" } });
  await succeeds("rollout", "approve", "cm/staged");
  await t.member(2).until("ConfigMap", `${NS}/staged`, { data: { version: "2" } });
  await succeeds("rollout", "status", "cm/staged");
  await succeeds("rollout", "undo", "cm/staged");
  await t.member(1).until("ConfigMap", `${NS}/staged`, { data: { version: "1" } });

  expect(await held()).toBe(3);
  await succeeds("confirm", "--all", "--yes");
  for (const name of ["x", "y", "z"]) await t.member(2).untilGone("ConfigMap", `${NS}/${name}`);

  await t.hub.patch("Deployment", `${NS}/a`, { spec: { minReadySeconds: 9 } });
  await t.member(2).until("Deployment", `${NS}/a`, { spec: { minReadySeconds: 9 } });
  await t.hub.delete("Deployment", `${NS}/b`);
  for (const number of MEMBERS) await t.member(number).untilGone("Deployment", `${NS}/b`);
  await t.member(1).delete("ConfigMap", `${NS}/bundled`);
  await t.member(1).until("ConfigMap", `${NS}/bundled`);
  await t.hub.untilCondition("Bundle", `${NS}/app`, { type: "Ready", status: "True" });
});

test("an older backup, restored without a template, deletes nothing and rolls nothing back", async () => {
  const before = await inMembers();
  await freshHub();
  await t.hub.create(squatter());

  const result = await restore("--skip-refused");

  expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining("Warning: not restored: Service shop/web") });
  await untilBack();
  await expect.poll(() => succeeds("release", "--dry-run")).toContain(`apply Deployment ${NS}/a`);
  expect(await inMembers()).toMatchObject(before);
});

test("in host mode, templates are refused, and only Towline's own objects are saved", async () => {
  const [file, passphrase] = ["host.age", "passphrase"].map((name) => join(t.dir, name));
  writeFileSync(passphrase, "correct horse battery staple\n");
  await freshHub("--mode", "host");
  expect(await restore()).toMatchObject(failure("which a hub in host mode would run"));
  const cluster = { apiVersion: "cluster.karmada.io/v1alpha1", kind: "Cluster", metadata: { name: "far" } };
  const others = [namespace("other"), configMap(NS, "other"), helmRecord("towline-system")];
  await t.hub.create(cluster, namespace(NS), foo(configMap(NS, "from-foo")), ...others);
  await expect.poll(() => t.hub.list("Work")).toHaveLength(1);
  const { data } = await t.hub.get("Secret", "towline-system/towline-ca");
  await succeeds("backup", file, "--passphrase-file", passphrase);

  await freshHub("--mode", "host");
  await succeeds("restore", file, "--passphrase-file", passphrase);

  expect((await t.hub.get("ConfigMap", "towline-system/hub-info")).data["ca.crt"]).toBe(atob(data["tls.crt"]));
  expect(await t.hub.list("Work")).toHaveLength(1);
  await t.hub.until("Foo", `${NS}/foo`);
  for (const object of others) expect(await t.hub.get(object.kind, keyOf(object))).toBeUndefined();
}, 240_000);
