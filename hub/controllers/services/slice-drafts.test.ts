import { expect, test } from "vitest";
import { Annotation } from "../../../kube/api/keys.ts";
import { planImport } from "./plan.ts";
import { sliceIn } from "./reported.ts";

function record(name: string, ...addresses: string[]) {
  const endpoints = addresses.map((address) => ({ addresses: [address] }));
  const slice = {
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { name },
    addressType: "IPv4",
    ports: [{ name: "http", port: 8080 }],
    endpoints,
  };
  return {
    metadata: {
      namespace: "karmada-es-west",
      name,
      annotations: { [Annotation.servicePorts]: '[{"name":"http","port":80}]' },
    },
    specJson: JSON.stringify({ workload: { manifests: [slice] } }),
  };
}

/** The specs of the imported slices' Works. One that is the same object as before has not been made or hashed again. */
function plan(works, podCIDRs?: string[], portName = "http") {
  const slices = works.map((work) => sliceIn(work, { get: () => ({ spec: { podCIDRs } }) }));
  const [, ...drafts] = planImport("shop/web", { ports: [{ name: portName, port: 80 }] }, slices).values();
  return drafts.map(({ spec }) => spec);
}

test("a change to one slice makes only that slice's Work again", () => {
  const others = [record("b", "10.1.0.2"), record("c", "10.1.0.3")];
  const before = plan([record("a", "10.1.0.1"), ...others], ["10.1.0.0/16"]);
  const after = plan([record("a", "10.1.0.9"), ...others], ["10.1.0.0/16"]);
  expect(after.map((spec, at) => spec === before[at])).toEqual([false, true, true]);
});

test("an unchanged slice still follows its cluster's ranges, and each importer's ports", () => {
  const works = [record("a", "10.1.0.1", "10.2.0.1")];
  const imported = (podCIDRs?: string[], portName?: string) => {
    const [{ endpoints, ports }] = plan(works, podCIDRs, portName)[0].workload.manifests;
    return [ports[0].name, ...endpoints.flatMap(({ addresses }) => addresses)];
  };
  expect(imported()).toEqual(["http", "10.1.0.1", "10.2.0.1"]);
  expect(imported(["10.2.0.0/16"])).toEqual(["http", "10.2.0.1"]);
  expect(imported(["10.2.0.0/16"], "web")).toEqual(["web", "10.2.0.1"]);
  expect(imported()).toEqual(["http", "10.1.0.1", "10.2.0.1"]);
});
