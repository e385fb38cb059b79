import { expect, test } from "vitest";
import { cluster } from "../../test/support/hub-objects.ts";
import { onClusters, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";
import { toTemplate } from "../model/template.ts";
import { planTemplate } from "./plan.ts";

const metadata = { namespace: "shop", name: "web" };
const web = { apiVersion: "v1", kind: "Service", metadata, spec: { ports: [{ port: 80 }] } };
const offer = { apiVersion: "multicluster.x-k8s.io/v1alpha1", kind: "ServiceExport", metadata };
const serving = structuredClone(cluster("a"));
serving.status.apiEnablements.push({ groupVersion: offer.apiVersion, resources: [{ kind: offer.kind }] });
const place = (...clusters: string[]) => policyFor(web, onClusters(...clusters));
const narrow = policyFor(offer, onClusters("a"), "export");

/** The hub in memory does not serve ServiceExports, so `settle` leaves this one out. */
function settle(hub: MemoryHub): MemoryHub {
  for (let round = 0; round < 3; round++) hub.settle().reconcile(offer).report().confirm();
  return hub;
}

const switched = (hub: MemoryHub, automaticImports: boolean) => settle(Object.assign(hub, { automaticImports }));
const on = (...more: object[]) => switched(new MemoryHub(serving, web, offer, place("a", "b"), ...more), true);

/** Every other copy is applied. That of the Service in `b` is not, for this reason. */
function refused(hub: MemoryHub, reason: string): MemoryHub {
  Object.assign(hub, { automaticImports: true });
  for (let round = 0; round < 3; round++) {
    hub.settle().report();
    const work = hub.worksOf("Service/shop/web").get("b");
    const conditions = [{ type: "Applied", status: "False", reason }];
    Object.assign(work ?? {}, { status: { conditions } });
    hub.reconcile(offer).confirm();
  }
  return hub;
}
const fresh = () => new MemoryHub(web, offer, place("a", "b"));

test.each([
  ["passes over a member's own Service of that name", () => refused(fresh(), "AlreadyExists"), "a"],
  ["waits until the Service is known to be ours", () => refused(fresh(), "Invalid"), "a"],
  ["stays when an edit of the Service is rejected", () => refused(on(), "Invalid"), "ab"],
  ["leaves when the Service is replaced by a foreign one", () => refused(on(), "AlreadyExists"), "a"],
  ["goes nowhere by default", () => settle(new MemoryHub(web, offer, place("a", "b"))), ""],
  ["follows its Service", () => on(), "ab"],
  ["leaves with its Service", () => settle(on().apply(place("a"))), "a"],
  ["keeps to a policy of its own", () => on(narrow), "a"],
  ["is taken over by a later policy", () => settle(on().apply(narrow)), "a"],
  ["spreads no further when that is deleted", () => settle(on(narrow).delete(narrow)), "a"],
  ["stays when the option is switched off", () => switched(on(), false), "ab"],
])("a ServiceExport %s", (_name, build, clusters) => {
  expect(build().where(offer).join("")).toBe(clusters);
});

test.each([
  ["names the Service that it waits for", true, "follows the Service web, which the hub has delivered to no cluster"],
  ["needs only a policy by default", false, "No policy selects it, and no workload needs it."],
])("a ServiceExport without a Service %s", (_name, automaticImports, message) => {
  const hub = switched(new MemoryHub(serving, offer), automaticImports);
  expect(planTemplate(hub, toTemplate(hub.interpreter, offer))).toMatchObject({
    reason: "NoPolicy",
    message: expect.stringContaining(message),
  });
});
