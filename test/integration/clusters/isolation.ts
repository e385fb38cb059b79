import { expect, test } from "vitest";
import { WorkRemoved, WorkReport } from "../../../proto/towline/v1/agent.ts";
import { configMap, onClusters, override, policyFor, work } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { agentOf, caller, deliver, enrolStandIn, hubProcess, t } from "./rig.ts";

const RBAC = "rbac.authorization.k8s.io";
const ADMISSION = "admissionregistration.k8s.io/v1";
const VALUE = "hunter2-hunter2";
/** The value as text, and in base64 at each alignment. */
const LEAK = /hunter2|aHVudGVy|h1bnRlcj|odW50ZXIy/;

const edit = (operator: string, path: string, value: Json) => ({ plaintext: [{ operator, path, value }] });

function overriding({ apiVersion, kind, metadata }: Json, overriders: Json) {
  const resourceSelectors = [{ apiVersion, kind, name: metadata.name }];
  return override(metadata.namespace, metadata.name, { resourceSelectors, overrideRules: [{ overriders }] });
}

export function isolation() {
  test("an agent gets none of another's Works, and can neither report on them nor release them", async () => {
    const key = "karmada-es-member1/private";
    const [neighbour] = await Promise.all([enrolStandIn("neighbour"), deliver("member1", "private")]);
    // Member2's agent is away, so this one waits for its word.
    const waiting = await t.hub.create(work("member2", "private", [configMap("default", "private")]));
    await t.hub.until("Work", "karmada-es-member2/private", { metadata: { finalizers: expect.any(Array) } });
    await t.hub.delete("Work", "karmada-es-member2/private");
    const own = await t.hub.create(work("neighbour", "own", [configMap("default", "own")]));
    const before = await t.hub.get("Work", key);

    const stream = (await caller()).open(neighbour, neighbour.memberId);
    const orders = () => stream.received.flatMap((each) => (each?.$case === "work" ? each.value : []));
    await expect.poll(() => orders().map(({ name }) => name)).toContain("own");
    const conditions = [{ type: "Applied", status: "False", reason: "FromNeighbour", message: "" }];
    const statusJson = Buffer.from(JSON.stringify({ conditions, manifestStatuses: [] }));
    const [report, removal] = [WorkReport.decode(Buffer.alloc(0)), WorkRemoved.decode(Buffer.alloc(0))];
    for (const { namespace, name: bare, uid } of [before.metadata, waiting.metadata]) {
      for (const name of [bare, `${namespace}/${bare}`, `../${namespace}/${bare}`]) {
        stream.send("status", { ...report, name, uid, statusJson });
        stream.send("removed", { ...removal, name, uid });
      }
    }
    stream.send("status", { ...report, name: "own", uid: own.metadata.uid, statusJson });
    await t.hub.untilCondition("Work", "karmada-es-neighbour/own", { reason: "FromNeighbour" });
    await t.settled();

    expect(await t.hub.get("Work", key)).toEqual(before);
    expect((await t.hub.get("Work", "karmada-es-member2/private")).status).toBeUndefined();
    const ownUids = (await t.hub.list("Work", "karmada-es-neighbour")).map(({ metadata }) => metadata.uid);
    const listed = stream.received.flatMap((each) => (each?.$case === "digest" ? each.value.entries : []));
    expect([...orders(), ...listed].filter(({ uid }) => !ownUids.includes(uid))).toEqual([]);
    await expect((await caller()).greet(neighbour, (await t.hub.get("Cluster", "member1")).spec.id)).rejects.toThrow(
      "belongs to another cluster",
    );
  });

  test("no stock role lets a tenant write a Work, a Foo, a binding or a policy for the whole hub", async () => {
    await t.hub.create({
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name: "tenant" },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "admin" },
      subjects: [{ apiGroup: RBAC, kind: "User", name: "tenant" }],
    });
    const may = async (verb: string, name: string) => {
      const [resource, ...group] = name.split(".");
      const resourceAttributes = { verb, resource, group: group.join("."), namespace: "karmada-es-member1" };
      const spec = { user: "tenant", resourceAttributes };
      return (await t.hub.create({ kind: "SubjectAccessReview", metadata: {}, spec })).status.allowed;
    };
    await expect.poll(() => may("create", "overridepolicies.policy.karmada.io")).toBe(true);
    const guarded = [
      ...["works", "resourcebindings", "clusterresourcebindings"].map((name) => `${name}.work.karmada.io`),
      ...["clusterpropagationpolicies", "clusteroverridepolicies"].map((name) => `${name}.policy.karmada.io`),
      ...["workloadrebalancers.apps.karmada.io", "clustertaintpolicies.policy.karmada.io"],
      ...["foos.toolkit.firefly.io", "clusters.cluster.karmada.io"],
      ...["kindrules.towline.dev", "resourceinterpretercustomizations.config.karmada.io"],
    ];
    for (const name of guarded) {
      for (const verb of ["create", "update", "patch", "delete"]) expect(await may(verb, name), name).toBe(false);
    }
    for (const name of ["works.work.karmada.io", "foos.toolkit.firefly.io"]) expect(await may("get", name)).toBe(false);
  });

  test("a tenant's override reaches no other namespace, and moves or renames nothing", async () => {
    const [own, other] = [await t.namespace(), await t.namespace()];
    const theirs = configMap(other, "theirs");
    const resourceSelectors = [{ apiVersion: "v1", kind: "ConfigMap", namespace: other }];
    const overrideRules = [{ overriders: edit("replace", "/data/key", "taken") }];
    await t.hub.create(override(own, "reach", { resourceSelectors, overrideRules }));
    const moves = [
      edit("replace", "/metadata/namespace", other),
      edit("replace", "/metadata/name", "renamed"),
      edit("replace", "/kind", "Secret"),
      edit("replace", "/metadata", { namespace: other, name: "renamed" }),
    ];
    for (const [index, overriders] of moves.entries()) {
      const map = configMap(own, `m${index}`);
      const terms = { ...onClusters("member1"), dependentOverrides: [`m${index}`] };
      await t.hub.create(overriding(map, overriders), map, policyFor(map, terms, `m${index}`));
    }
    await t.hub.create(theirs, policyFor(theirs, onClusters("member1")));

    const refused = { type: "OverridesApplied", status: "False", reason: "OverrideFailed" };
    for (const index of moves.keys())
      await t.hub.untilCondition("ResourceBinding", `${own}/m${index}-configmap`, refused);
    await t.member(1).until("ConfigMap", `${other}/theirs`, { data: { key: "value" } });
    const arrived = [own, other].flatMap((ns) => ["ConfigMap", "Secret"].map((kind) => t.member(1).list(kind, ns)));
    expect((await Promise.all(arrived)).flat().map(({ metadata }) => metadata.name)).toEqual(["theirs"]);
  });

  test("however a Secret fails, its data reaches no log, event or status", async () => {
    const [ns, member] = [await t.namespace(), t.member(1)];
    const secret = (name: string, more: Json = {}) => ({
      ...configMap(ns, name, { key: btoa(VALUE) }),
      kind: "Secret",
      ...more,
    });
    const quoting = {
      expression: "object.metadata.name != 'quoted'",
      messageExpression: "'not ' + string(object.data.key)",
    };
    const resourceRules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["secrets"] }];
    const admission = (kind: string, spec: Json) => ({
      apiVersion: ADMISSION,
      kind,
      metadata: { name: "quoting" },
      spec,
    });
    await member.create(
      admission("ValidatingAdmissionPolicy", { matchConstraints: { resourceRules }, validations: [quoting] }),
      admission("ValidatingAdmissionPolicyBinding", { policyName: "quoting", validationActions: ["Deny"] }),
      secret("taken"),
      secret("frozen", { immutable: true, data: { key: btoa(`old ${VALUE}`) } }),
    );
    const rehearsal = `${await member.path("Secret", `${ns}/`)}?dryRun=All`;
    await expect.poll(() => member.cluster.api.create(rehearsal, secret("quoted")).then(String, String)).toMatch(LEAK);

    const large = { data: { key: btoa(VALUE.repeat(60_000)) } };
    const inside = {
      fieldOverrider: [{ fieldPath: "/data/key", json: [{ subPath: "/a", operator: "add", value: VALUE }] }],
    };
    const cases: [name: string, said: RegExp, overriders?: Json, body?: Json][] = [
      ["taken", /exists/],
      ["frozen", /immutable/],
      ["quoted", /denied request: \[hidden\]/],
      ["no-base64", /base64/, edit("replace", "/data/key", `${VALUE}!`)],
      ["misshapen", /data/, edit("replace", "/data/key", { nested: VALUE })],
      ["mistyped", /dockerconfigjson/, edit("replace", "/type", "kubernetes.io/dockerconfigjson")],
      ["no-path", /\/no\/such/, edit("replace", "/no/such", VALUE)],
      ["no-json", /fieldOverrider/, inside],
      ["too-large", /too large/, edit("add", "/data/more", btoa(VALUE.repeat(30_000))), large],
    ];
    for (const [name, , overriders, body] of cases) {
      const template = secret(name, body);
      const terms = { ...onClusters("member1"), ...(name === "frozen" && { conflictResolution: "Overwrite" }) };
      if (overriders) await t.hub.create(overriding(template, overriders));
      await t.hub.create(policyFor(template, { ...terms, dependentOverrides: overriders && [name] }, name));
      // As most people make one: the annotation that this adds holds the data too.
      await (body ? t.hub.create(template) : t.hub.kubectl(["apply", "-f", "-"], JSON.stringify(template)));
    }
    for (const [name, said] of cases) {
      const told = async () =>
        JSON.stringify((await t.hub.get("ResourceBinding", `${ns}/${name}-secret`))?.status ?? "");
      await expect.poll(told, { message: name }).toMatch(said);
    }
    await t.settled();

    const events = [...(await t.hub.list("Event")), ...(await member.list("Event"))];
    expect(events.filter(({ message }) => message?.includes("[hidden]"))).not.toEqual([]);
    const shown = {
      events,
      bindings: await t.hub.list("ResourceBinding", ns),
      works: (await t.hub.list("Work")).map(({ metadata, status }) => ({ metadata, status })),
      clusters: await t.hub.list("Cluster"),
      hubLog: hubProcess().log(),
      agentLog: agentOf(1).log(),
    };
    for (const [where, what] of Object.entries(shown))
      expect(LEAK.exec(JSON.stringify(what))?.[0], where).toBeUndefined();
    await t.hub.kubectl(["delete", "secrets,overridepolicies", "--all", "-n", ns]);
    // The next test counts the reads of Secrets, so the hub must be done with these.
    await expect.poll(() => t.hub.list("ResourceBinding", ns)).toEqual([]);
    await t.settled();
  });
}
