// What the upgrade test puts in a fleet, and how it shows that each part still follows the hub.
import { expect } from "vitest";
import {
  byWeights,
  clusterPolicyFor,
  configMap,
  deployment,
  deploymentStatus,
  onClusters,
  override,
  policyFor,
  work,
} from "../../support/manifests.ts";
import type { Json, Server } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

const BOTH = onClusters("member1", "member2");
const MULTICLUSTER = "multicluster.x-k8s.io/v1alpha1";
const HTTP = { name: "http", port: 80, protocol: "TCP" };

const withImage = (image: string) => ({ spec: { template: { spec: { containers: [{ name: "web", image }] } } } });

interface Servers {
  readonly hub: Server;
  readonly members: readonly [Server, Server];
  towline(args: readonly string[]): Promise<string>;
}

/** One feature in use, in the namespace that it is given. Each step resolves once the members show its result. */
export interface Content {
  /** Uses only what every release has. */
  create(): Promise<void>;
  edit(): Promise<void>;
  remove(): Promise<void>;
}

/** Divided replicas under a namespaced policy, with both kinds of override and three dependencies. */
function workload({ hub, members }: Servers, ns: string): Content {
  const key = `${ns}/web`;
  const expectShares = async (...shares: number[]) => {
    for (const [index, member] of members.entries()) {
      const { spec } = withImage(index === 0 ? "web:1" : "web:patched");
      const metadata = { labels: { tier: "gold" } };
      await member.until("Deployment", key, { metadata, spec: { ...spec, replicas: shares[index] } });
    }
  };
  return {
    async create() {
      const web = deployment(ns, "web", 3);
      web.spec.template.spec.volumes = [
        { name: "settings", configMap: { name: "web" } },
        { name: "keys", secret: { secretName: "web" } },
        { name: "data", persistentVolumeClaim: { claimName: "web" } },
      ];
      const named = { apiVersion: "v1", metadata: { namespace: ns, name: "web" } };
      const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
      const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment", namespace: ns, name: "web" }];
      const imageOverrider = [{ component: "Tag", operator: "replace", value: "patched" }];
      const labelsOverrider = [{ operator: "add", value: { tier: "gold" } }];
      await hub.create(
        configMap(ns, "web"),
        { ...named, kind: "Secret", stringData: { password: "first" } },
        { ...named, kind: "PersistentVolumeClaim", spec: claim },
        override(ns, "tag", {
          resourceSelectors,
          overrideRules: [{ targetCluster: { clusterNames: ["member2"] }, overriders: { imageOverrider } }],
        }),
        override(undefined, ns, { resourceSelectors, overrideRules: [{ overriders: { labelsOverrider } }] }),
        policyFor(web, { ...byWeights({ member1: 2, member2: 1 }), propagateDeps: true }, "web"),
        web,
      );
      await expectShares(2, 1);
      for (const member of members) {
        for (const kind of ["ConfigMap", "Secret", "PersistentVolumeClaim"]) await member.until(kind, key);
      }
    },
    async edit() {
      const data = { password: btoa("second") };
      await hub.patch("Deployment", key, { spec: { replicas: 6 } });
      await hub.patch("Secret", key, { data });
      await expectShares(4, 2);
      for (const member of members) await member.until("Secret", key, { data });
    },
    async remove() {
      await hub.delete("Deployment", key);
      await hub.delete("PersistentVolumeClaim", key);
      for (const member of members) {
        for (const kind of ["Deployment", "ConfigMap", "Secret", "PersistentVolumeClaim"]) {
          await member.untilGone(kind, key);
        }
      }
    },
  };
}

/** A cluster-scoped template under a ClusterPropagationPolicy. */
function clusterRole({ hub, members }: Servers, name: string): Content {
  const allowing = (verb: string) => ({ rules: [{ apiGroups: [""], resources: ["pods"], verbs: [verb] }] });
  return {
    async create() {
      const apiVersion = "rbac.authorization.k8s.io/v1";
      const role = { apiVersion, kind: "ClusterRole", metadata: { name }, ...allowing("get") };
      await hub.create(role, clusterPolicyFor(role, BOTH, name));
      for (const member of members) await member.until("ClusterRole", name);
    },
    async edit() {
      await hub.patch("ClusterRole", name, allowing("list"));
      for (const member of members) await member.until("ClusterRole", name, allowing("list"));
    },
    async remove() {
      await hub.delete("ClusterRole", name);
      for (const member of members) await member.untilGone("ClusterRole", name);
    },
  };
}

/** A rollout that has passed its canary, and waits for approval. The edit is that approval. */
function rollout({ hub, members: [canary, prod], towline }: Servers, ns: string): Content {
  const key = `${ns}/staged`;
  const until = (status: Json) => hub.until("WorkloadRollout", `${key}-deployment`, { status });
  const untilWaiting = () => until({ phase: "AwaitingApproval", stage: "prod", revision: 2, stableRevision: 1 });
  const reportHealthy = async (member: Server, image: string) => {
    const copy = await member.until("Deployment", key, withImage(image));
    await member.patch("Deployment", key, deploymentStatus(copy), "status");
  };
  return {
    async create() {
      const staged = deployment(ns, "staged");
      const policy = policyFor(staged, BOTH, "staged");
      const stages = [
        { name: "canary", clusters: { clusterNames: ["member1"] } },
        { name: "prod", approval: "Manual" },
      ];
      const spec = { resourceSelectors: policy.spec.resourceSelectors, stages };
      await hub.create({ ...policy, apiVersion: "towline.dev/v1alpha1", kind: "RolloutPolicy", spec }, policy, staged);
      for (const member of [canary, prod]) await reportHealthy(member, "web:1");
      await until({ phase: "Complete", revision: 1 });
      await hub.patch("Deployment", key, withImage("web:2"));
      await reportHealthy(canary, "web:2");
      await untilWaiting();
    },
    async edit() {
      await untilWaiting();
      expect(await prod.get("Deployment", key)).toMatchObject(withImage("web:1"));
      await towline(["rollout", "approve", "deploy/staged", "-n", ns]);
      await reportHealthy(prod, "web:2");
      await until({ phase: "Complete", revision: 2 });
    },
    async remove() {
      await hub.delete("Deployment", key);
      for (const member of [canary, prod]) await member.untilGone("Deployment", key);
    },
  };
}

function foo({ hub, members }: Servers, ns: string): Content {
  const key = `${ns}/foo`;
  const holding = (key: string) => ({ spec: { manifests: [configMap(ns, "foo", { key })] } });
  return {
    async create() {
      const metadata = { namespace: ns, name: "foo" };
      await hub.create({ apiVersion: "toolkit.firefly.io/v1alpha1", kind: "Foo", metadata, ...holding("first") });
      for (const member of members) await member.until("ConfigMap", key);
    },
    async edit() {
      await hub.patch("Foo", key, holding("second"));
      for (const member of members) await member.until("ConfigMap", key, { data: { key: "second" } });
    },
    async remove() {
      await hub.delete("Foo", key);
      for (const member of members) await member.untilGone("ConfigMap", key);
    },
  };
}

function handWrittenWork({ hub, members: [member] }: Servers, ns: string): Content {
  const [workKey, key] = [`karmada-es-member1/${ns}`, `${ns}/by-hand`];
  const holding = (key: string) => work("member1", ns, [configMap(ns, "by-hand", { key })]);
  return {
    async create() {
      await hub.create(holding("first"));
      await member.until("ConfigMap", key);
    },
    async edit() {
      await hub.patch("Work", workKey, holding("second"));
      await member.until("ConfigMap", key, { data: { key: "second" } });
    },
    async remove() {
      await hub.delete("Work", workKey);
      await member.untilGone("ConfigMap", key);
      await hub.untilGone("Work", workKey);
    },
  };
}

/** A Service that member1 exports and member2 imports. */
function sharedService({ hub, members: [exporter, importer] }: Servers, ns: string): Content {
  const metadata = { namespace: ns, name: "api" };
  const at = (address: string) => ({ endpoints: [{ addresses: [address] }] });
  const untilImported = (...slices: Json[]) =>
    expect.poll(() => importer.list("EndpointSlice", ns)).toMatchObject(slices);
  return {
    async create() {
      const service = { apiVersion: "v1", kind: "Service", metadata, spec: { ports: [HTTP] } };
      const exported = { apiVersion: MULTICLUSTER, kind: "ServiceExport", metadata };
      const imported = { ...exported, kind: "ServiceImport", spec: { type: "ClusterSetIP", ports: [HTTP] } };
      await hub.kubectl(
        ["create", "-f", "-"],
        JSON.stringify({ apiVersion: "v1", kind: "List", items: [service, exported, imported] }),
      );
      await hub.create(
        policyFor(service, onClusters("member1"), "service"),
        policyFor(exported, onClusters("member1"), "export"),
        policyFor(imported, onClusters("member2"), "import"),
      );
      await exporter.create({
        apiVersion: "discovery.k8s.io/v1",
        kind: "EndpointSlice",
        metadata: { ...metadata, labels: { "kubernetes.io/service-name": "api" } },
        addressType: "IPv4",
        ports: [HTTP],
        ...at("10.1.0.1"),
      });
      await exporter.until("Service", `${ns}/api`);
      await importer.until("Service", `${ns}/derived-api`);
      await untilImported(at("10.1.0.1"));
    },
    async edit() {
      await exporter.patch("EndpointSlice", `${ns}/api`, at("10.1.0.2"));
      await untilImported(at("10.1.0.2"));
    },
    async remove() {
      await hub.delete("ServiceImport", `${ns}/api`);
      await importer.untilGone("Service", `${ns}/derived-api`);
      await untilImported();
    },
  };
}

/** Fills a new namespace with one of everything. */
export async function fill(t: TestFleet): Promise<Content[]> {
  const ns = await t.namespace();
  const servers: Servers = {
    hub: t.hub,
    members: [t.member(1), t.member(2)],
    towline: (args) => t.fleet.towline(args),
  };
  const contents = [workload, clusterRole, rollout, foo, handWrittenWork, sharedService].map((of) => of(servers, ns));
  await Promise.all(contents.map((content) => content.create()));
  return contents;
}
