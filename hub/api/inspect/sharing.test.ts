import { expect, test } from "vitest";
import { executionNamespace } from "../../../kube/api/keys.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { toTemplate } from "../../model/template.ts";
import type { WorkEntry } from "../../model/work.ts";
import { planTemplate } from "../../plan/plan.ts";
import { notFound } from "./lookup.ts";
import { importFailures } from "./sharing.ts";

function work(cluster: string, status: string, observedGeneration = 1): WorkEntry {
  const conditions = [{ type: "Applied", status, observedGeneration, message: "it exists already" }];
  const metadata = { namespace: executionNamespace(cluster), name: "derived-web", generation: 1 };
  return { metadata, status: { conditions } } as unknown as WorkEntry;
}

test("an import's failure is told only if it is current, and in a cluster that the caller sees", () => {
  const works = [work("a", "False"), work("b", "True"), work("c", "False", 0), work("hidden", "False")];
  expect(importFailures(works, ["a", "b", "c"])).toEqual(["The import into a is not complete: it exists already"]);
});

test("whoever asks about a MultiClusterService is sent to its Service", () => {
  const hub = new MemoryHub();
  const metadata = { namespace: "shop", name: "web" };
  const shared = { apiVersion: "networking.karmada.io/v1alpha1", kind: "MultiClusterService", metadata };
  expect(planTemplate(hub, toTemplate(hub.interpreter, shared))).toMatchObject({
    reason: "Reserved",
    message: expect.stringContaining("explain service/web"),
  });
});

test("whoever asks about an import that is not on the hub is sent to the list of Services", () => {
  const hub = { works: { find: () => [] } } as unknown as Parameters<typeof notFound>[0];
  const ref = { apiVersion: "multicluster.x-k8s.io/v1beta1", kind: "ServiceImport", namespace: "shop", name: "web" };
  expect(notFound(hub, ref, "is absent").message).toContain("towline get services");
});
