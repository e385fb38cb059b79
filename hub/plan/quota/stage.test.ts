import { expect, test } from "vitest";
import { sumAmounts } from "../../../kube/kinds/requests.ts";
import { identityOf, refOf } from "../../../kube/meta/objects.ts";
import { claim, cluster } from "../../../test/support/hub-objects.ts";
import { bundle, byWeights, deployment, onClusters, override, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { clusterOf, specOf } from "../../model/work.ts";
import { forecastOf } from "../forecast.ts";
import { planTemplate } from "../plan.ts";
import { storedCharge } from "./cost.ts";

const idOf = (object) => identityOf(refOf(object));

function app(name, replicas, cpu = "1", image = "web:1") {
  const workload = deployment("shop", name, replicas, image);
  workload.spec.template.spec.containers[0].resources = { requests: { cpu } };
  return workload;
}

class QuotaHub extends MemoryHub {
  readonly placed = new Set<string>();
  overall;
  readonly ledger = {
    quotasIn: () => (this.overall ? [{ metadata: { name: "limits" }, spec: { overall: this.overall } }] : []),
    usedIn: () => sumAmounts(Array.from(this.placed, (identity) => storedCharge(this, identity))),
    chargeOf: (identity) => storedCharge(this, identity),
  };

  constructor(overall) {
    super();
    this.overall = overall;
  }

  place(object, terms) {
    this.placed.add(idOf(object));
    return this.apply(object, policyFor(object, terms, object.metadata.name)).settle();
  }

  get cpu() {
    return Number(this.ledger.usedIn().get("requests.cpu") ?? 0n) / 1_000;
  }

  replicas(object) {
    const works = [...this.worksOf(idOf(object))];
    return Object.fromEntries(works.map(([name, work]) => [name, specOf(work).workload.manifests[0].spec.replicas]));
  }

  refusal(object) {
    return this.plan(object).conditions.find(({ reason }) => reason.startsWith("Quota"));
  }
}

const [web, api] = [app("web", 2), app("api", 2)];

test("every copy counts, and what does not fit waits whole, with the figures", () => {
  const hub = new QuotaHub({ cpu: 7 }).place(web, onClusters("a", "b")).place(api, onClusters("a", "b"));
  expect([hub.where(web), hub.where(api), hub.cpu]).toEqual([["a", "b"], [], 4]);
  expect(hub.refusal(api)).toEqual({
    type: "Scheduled",
    status: "False",
    reason: "QuotaExceeded",
    message: "FederatedResourceQuota limits has no room for cpu: requested 4 more, used 4, limited to 7.",
  });
  hub.apply(app("web", 1)).settle();
  expect([hub.where(api), hub.cpu, hub.refusal(api)]).toEqual([["a", "b"], 6, undefined]);
});

test("above a lowered limit, what runs stays, may be edited and may shrink, but does not grow", () => {
  const hub = new QuotaHub({ cpu: 9 }).place(app("web", 4), onClusters("a"));
  hub.overall = { cpu: "500m" };
  const after = (next) => hub.apply(next).settle().replicas(web).a;
  expect([after(app("web", 5)), hub.refusal(web)?.reason]).toEqual([4, "QuotaExceeded"]);
  expect([after(app("web", 4, "1", "web:2")), hub.refusal(web)]).toEqual([4, undefined]);
  expect([after(app("web", 3)), hub.cpu]).toEqual([3, 3]);
});

test("a workload that is deleted in mid-move and made again does not inherit the room of both copies", () => {
  const hub = new QuotaHub({ cpu: 4 }).place(api, onClusters("c")).place(web, onClusters("a")).report();
  hub.place(web, onClusters("b")).confirm();
  expect([hub.where(web), hub.cpu]).toEqual([["a", "b"], 4]);
  for (const work of hub.worksOf(idOf(web)).values()) work.metadata.deletionTimestamp = "2030-01-01T00:00:00Z";
  hub.loseBinding(web).apply(app("web", 4));
  expect(hub.refusal(web)?.message).toContain("requested 4 more, used 6, limited to 4");
});

test("copies shrink while a further one waits", () => {
  const hub = new QuotaHub({ cpu: 10 }).place(app("web", 5), onClusters("a", "b"));
  hub.place(app("web", 4), onClusters("a", "b", "c"));
  expect([hub.replicas(web), hub.cpu]).toEqual([{ a: 4, b: 4 }, 8]);
});

test("a division that waits takes no replica from any cluster", () => {
  const hub = new QuotaHub({ cpu: 4 }).place(app("web", 4), byWeights({ a: 3, b: 1 }));
  expect(hub.place(app("web", 8), byWeights({ a: 1, b: 3 })).replicas(web)).toEqual({ a: 3, b: 1 });
});

test("a new division shrinks before it grows", () => {
  const hub = new QuotaHub({ cpu: 4 }).place(app("web", 4), byWeights({ a: 3, b: 1 }));
  hub.apply(policyFor(web, byWeights({ a: 1, b: 3 }), "web"));
  expect(hub.reconcile(web).replicas(web)).toEqual({ a: 1, b: 1 });
  expect(hub.reconcile(web).replicas(web)).toEqual({ a: 1, b: 3 });
});

test("an old copy is taken back only once the copy that took its replicas has shrunk", () => {
  const halves = byWeights({ a: 1, b: 1 });
  const hub = new QuotaHub({ cpu: 2 })
    .place(web, halves)
    .report()
    .place(web, byWeights({ a: 1 }))
    .confirm();
  hub.apply(policyFor(web, halves, "web")).reconcile(web);
  expect([hub.replicas(web), hub.plan(web).conditions.some(({ status }) => status === "False")]).toEqual([
    { a: 1, b: 1 },
    false,
  ]);
  expect([hub.settle().replicas(web), hub.removed, hub.cpu]).toEqual([{ a: 1, b: 1 }, [], 2]);
});

test("an override's replicas count", () => {
  const plaintext = [{ path: "/spec/replicas", operator: "replace", value: 9 }];
  const hub = new QuotaHub({ pods: 8 }).apply(
    override("shop", "more", { overrideRules: [{ overriders: { plaintext } }] }),
  );
  expect(hub.place(web, onClusters("a")).refusal(web)?.message).toContain("pods: requested 9 more");
});

test("a Bundle counts with its edits, and a negative request makes no room", () => {
  const pack = bundle("shop", "pack", [web, app("odd", 1, "-50")]);
  const plaintext = [{ path: "/spec/replicas", operator: "replace", value: 3 }];
  const overrideRules = [{ targetCluster: { clusterNames: ["b"] }, overriders: { plaintext } }];
  const hub = new QuotaHub({ cpu: 4 }).apply(override("shop", "more", { overrideRules }));
  expect(hub.place(pack, onClusters("a", "b")).refusal(pack)?.message).toContain("requested 5 more");
  hub.overall = { cpu: 5 };
  expect([hub.settle().where(pack), hub.cpu]).toEqual([["a", "b"], 5]);
});

test("storage is limited", () => {
  const data = { ...claim("data"), spec: { resources: { requests: { storage: "1.5Gi" } } } };
  const hub = new QuotaHub({ "requests.storage": "2Gi" }).place(data, onClusters("a", "b"));
  expect(hub.refusal(data)?.message).toContain("requested 3Gi more, used 0, limited to 2Gi");
});

test("a pod must state what the quota limits, but one that runs already stays", () => {
  const hub = new QuotaHub(undefined).place(web, onClusters("a"));
  hub.overall = { memory: "1Gi" };
  hub.place(api, onClusters("a"));
  expect([hub.where(web), hub.refusal(web), hub.where(api)]).toEqual([["a"], undefined, []]);
  expect(hub.refusal(api)).toMatchObject({
    reason: "QuotaNeedsResources",
    message: "FederatedResourceQuota limits limits memory, so every container must set resources.requests.memory.",
  });
});

test("a Job gives its room back when it has ended", () => {
  const spec = { parallelism: 2, template: web.spec.template };
  const job = { apiVersion: "batch/v1", kind: "Job", metadata: { namespace: "shop", name: "once" }, spec };
  const hub = new QuotaHub({ cpu: 2 }).place(job, onClusters("a")).place(web, onClusters("a"));
  expect([hub.where(web), hub.plan(job).recheck.onHealth]).toEqual([[], true]);
  hub.reportStatus(job, "a", { conditions: [{ type: "Complete", status: "True" }] }).settle();
  expect([hub.where(job), hub.where(web), hub.cpu]).toEqual([["a"], ["a"], 2]);
});

test("failover goes ahead in a full quota, twice over, and its room goes to nobody else", () => {
  const clusterAffinities = ["a", "b", "c"].map((name) => ({ affinityName: name, clusterNames: [name] }));
  const hub = new QuotaHub({ cpu: 2 })
    .place(web, { placement: { clusterAffinities }, failover: { cluster: {} } })
    .report();
  hub.place(api, onClusters("c"));
  const taints = [{ key: "broken", effect: "NoExecute", timeAdded: "2029-01-01T00:00:00Z" }];
  expect(
    hub
      .apply(cluster("a", {}, { taints }))
      .settle()
      .where(web),
  ).toEqual(["a", "b"]);
  expect(
    hub
      .apply(cluster("b", {}, { taints }))
      .settle()
      .where(web),
  ).toContain("c");
  expect([hub.report().settle().where(web), hub.where(api), hub.cpu]).toEqual([["c"], [], 2]);
});

test("a move needs no room, but cannot be used to keep more copies", () => {
  const hub = new QuotaHub({ cpu: 2 }).place(web, onClusters("a")).report();
  expect(hub.place(web, onClusters("b")).where(web)).toEqual(["a", "b"]);
  expect(hub.place(web, onClusters("c")).where(web)).toEqual(["a", "b"]);
  hub.place(web, onClusters("a", "b")).report().settle().confirm().settle();
  expect([hub.where(web).length, hub.cpu, hub.refusal(web)?.reason]).toEqual([1, 2, "QuotaExceeded"]);
});

test("an old copy that is wanted back without room stays until the new one is healthy", () => {
  const hub = new QuotaHub({ cpu: 2 }).place(web, onClusters("a")).report();
  hub.place(web, onClusters("b")).confirm().place(web, onClusters("a", "b"));
  expect([hub.where(web), hub.cpu]).toEqual([["a", "b"], 2]);
  expect(hub.report().settle().where(web)).toEqual(["b"]);
});

test("a copy that is held keeps its room until it has gone", () => {
  const hub = new QuotaHub({ cpu: 4 }).place(web, onClusters("a", "b")).report();
  hub.place(web, onClusters("a")).place(api, onClusters("a"));
  expect(hub.where(api)).toEqual([]);
  expect(hub.confirm().settle().where(api)).toEqual(["a"]);
});

test("a stage that does not fit stops the rollout, and old revisions count as they are", () => {
  const stages = [{ name: "first", clusters: { clusterNames: ["a"] } }, { name: "rest" }];
  const policy = { ...policyFor(web, { stages }, "staged"), apiVersion: "towline.dev/v1alpha1", kind: "RolloutPolicy" };
  const hub = new QuotaHub({ cpu: 6 }).apply(policy).place(web, onClusters("a", "b")).report().settle();
  expect([hub.apply(app("web", 2, "2")).settle().cpu, hub.refusal(web)]).toEqual([6, undefined]);
  hub.report().settle().report().settle();
  expect([hub.cpu, hub.refusal(web)?.reason, hub.plan(web).rollout?.condition?.status]).toEqual([
    6,
    "QuotaExceeded",
    "False",
  ]);
  expect(hub.plan(web).rollout.record.status).toMatchObject({
    message: "Stage rest waits for room in a quota for b.",
    stages: [{ updated: 1 }, { updated: 0 }],
  });
});

test("the workloads of one forecast compete for the room", () => {
  const hub = new QuotaHub({ cpu: 3 }).apply(
    ...[web, api].flatMap((each) => [each, policyFor(each, onClusters("a"), each.metadata.name)]),
  );
  const forecast = forecastOf(hub, {});
  forecast.assume(idOf(web), planTemplate(forecast, hub.template(web)));
  const waits = (object) => planTemplate(forecast, hub.template(object)).quota.shortfalls.length > 0;
  expect([waits(web), waits(api)]).toEqual([false, true]);
});

test("the charge leaves the binding with the quota", () => {
  const hub = new QuotaHub({ cpu: 2 }).place(web, onClusters("a"));
  const charge = () => hub.bindingOf(idOf(web)).metadata.annotations["towline.dev/quota-charge"];
  expect(JSON.parse(charge())).toMatchObject({ "requests.cpu": "2" });
  hub.overall = undefined;
  hub.settle();
  expect(charge()).toBeUndefined();
});

test("a template on hold takes back what its Tenant allows again only where there is room", () => {
  const tenant = (...clusterNames) => ({
    apiVersion: "towline.dev/v1alpha1",
    kind: "Tenant",
    metadata: { name: "shop" },
    spec: { namespaces: ["shop"], clusters: { clusterNames } },
  });
  const hub = new QuotaHub({ cpu: 2 }).apply(tenant("a", "b")).place(web, { schedulerName: "mine" });
  const setClusters = (...names) => {
    hub.bindingOf(idOf(web)).spec.clusters = names.map((name) => ({ name, replicas: 2 }));
    return hub.settle();
  };
  setClusters("a").report().apply(tenant("b"));
  expect([setClusters("a", "b").where(web), hub.cpu]).toEqual([["a", "b"], 2]);

  hub.apply(tenant("a", "b"), policyFor(web, { schedulerName: "mine", dependentOverrides: ["absent"] }, "web"));
  expect(hub.plan(web)).toMatchObject({ action: "hold", reprieved: [], quota: { shortfalls: [{ key: "cpu" }] } });
  hub.overall = { cpu: 4 };
  expect([hub.plan(web).reprieved.map(clusterOf), hub.settle().cpu]).toEqual([["a"], 4]);
});
