import { expect, test } from "vitest";
import type { ClusterCertificates } from "../../../hack/fleet/certificates.ts";
import { CUSTOMS, type CustomsValues, customsChart, makeCustomsCertificates } from "../support/customs.ts";
import { pods, readyPods } from "../support/pods.ts";
import { hub, west } from "../support/stage.ts";

const WEBHOOKS = "mutatingwebhookconfiguration";
const BUNDLE = ["customs", "--cluster-scoped"];
const WAIT = "--timeout=3m";

const bundle = (args: string[], input?: string) =>
  hub.run([process.execPath, "dist/towline.js", "bundle", ...args], input);
const conditions = async () => JSON.stringify((await hub.get("clusterbundle", "customs")).status.conditions);
const jobs = async () => (await west.list("jobs", "customs")).map(({ metadata }) => metadata.name);

export function bundles() {
  let certificates: ClusterCertificates;
  const apply = (values: CustomsValues, ...flags: string[]) => {
    const documents = customsChart(certificates, values).map((each) => `---\n${JSON.stringify(each)}\n`);
    return bundle(["apply", ...BUNDLE, "-n", "customs", "-f", "-", "--clusters=west", ...flags], documents.join(""));
  };

  test("a chart's hook Jobs bring its webhook to life, in the member and not on the hub", async () => {
    certificates = await makeCustomsCertificates();

    await apply({ replicas: 1, cargo: "tea" }, WAIT);

    const [pod] = await readyPods(west, CUSTOMS);
    const stamp = [
      "annotate",
      "--namespace=customs",
      "configmap/cargo",
      "seen=yes",
      "--dry-run=server",
      "--output=yaml",
    ];
    await expect.poll(() => west.kubectl(...stamp)).toContain(`stamped-by: ${pod.name}`);
    expect(await jobs()).toEqual(["create"]);
    expect(await west.get("clusterrole", "certgen")).toBeUndefined();
    expect([await hub.get(WEBHOOKS, "customs"), await hub.get("namespace", "customs")]).toEqual([undefined, undefined]);
  });

  test("a failed pre-upgrade Job leaves the running revision as it is", async () => {
    const before = await pods(west, CUSTOMS);

    await expect(apply({ replicas: 2, cargo: "salt", migration: "exit 1" }, WAIT)).rejects.toThrow();

    expect(await conditions()).toContain("the pre-upgrade hook Job customs/migrate: it failed (BackoffLimitExceeded");
    expect((await west.get("configmap", "customs/cargo")).data).toEqual({ cargo: "tea" });
    expect(await pods(west, CUSTOMS)).toEqual(before);
  });

  test("an object waits for its own chart's webhook, and passes once a pod answers", async () => {
    await apply({ replicas: 0, cargo: "tea" }, WAIT);
    await readyPods(west, CUSTOMS, 0);

    await apply({ replicas: 0, cargo: "silk" });
    await expect
      .poll(conditions)
      .toContain("ConfigMap customs/cargo: it waits for the Bundle's own webhook customs.example.test");

    await apply({ replicas: 1, cargo: "silk" }, WAIT);
    const [pod] = await readyPods(west, CUSTOMS);
    expect(await west.get("configmap", "customs/cargo")).toMatchObject({
      metadata: { annotations: { "stamped-by": pod.name } },
      data: { cargo: "silk" },
    });
  });

  test("deleting the Bundle removes its objects, its hooks and their pods", async () => {
    // A hook made this Secret, so it is not the Bundle's, and the Namespace would be retained for it.
    await west.delete("secret", "customs/tls");

    await bundle(["delete", ...BUNDLE, "--yes", WAIT]);

    await west.untilGone("namespace", "customs");
    expect(await west.list(`${WEBHOOKS},clusterroles,clusterrolebindings`, "default", "karmada.io/managed")).toEqual(
      [],
    );
  });
}
