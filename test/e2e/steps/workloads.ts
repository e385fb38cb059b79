import { expect, test } from "vitest";
import { policyFor } from "../../support/manifests.ts";
import { harbourPods } from "../support/harbour.ts";
import { east, hub, west } from "../support/stage.ts";
import { fetchFrom } from "../support/web.ts";

export function workloads() {
  test("a propagated Service answers to its name in a member", async () => {
    const service = {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: "harbour", namespace: "default" },
      spec: { selector: { app: "harbour" }, ports: [{ port: 80, targetPort: 8080 }] },
    };
    await hub.apply(service);
    await hub.apply(policyFor(service, {}, "harbour-service"));

    const [pod] = (await harbourPods()).west;
    await west.until("service", "default/harbour");
    await expect.poll(() => fetchFrom(west, pod.name, "http://harbour.default.svc.cluster.local")).toBe(pod.name);
  });

  test("pods of the two members reach each other, each under its own address", async () => {
    const pods = await harbourPods();
    const [inEast, inWest] = [pods.east[0], pods.west[0]];

    expect(await fetchFrom(east, inEast.name, `http://${inWest.address}:8080/cgi-bin/caller`)).toBe(inEast.address);
    expect(await fetchFrom(west, inWest.name, `http://${inEast.address}:8080/cgi-bin/caller`)).toBe(inWest.address);
  });
}
