import { expect, test } from "vitest";
import { deployment, KARMADA_POLICY, object, placed } from "../../../hack/fleet/showcase/objects.ts";
import { shows } from "../checks.ts";
import type { Web } from "../rig.ts";

export function tenantTests(web: Web): void {
  test("each Tenant shows its use against its quota", async () => {
    const page = await web.open("/tenants");
    await shows(page.getByRole("table"), /data Out of room data 2 4\/5 cpu 7\.3 of 8 cores .*shop Ready shop 3/);
    await shows(
      page.getByRole("region", { name: "Quota data/budget" }),
      /1 workload waits for room.*memory 2 of 8 GiB/,
    );
    await web.check(page, "tenants");

    await page.getByRole("link", { name: "data", exact: true }).click();
    await shows(page.getByRole("region", { name: "Details" }), "Denied kinds Ingress.networking.k8s.io");
    await shows(page.getByRole("region", { name: "Quota data/budget" }), /In member2 cpu \S+ of 6/);
    await web.check(page, "tenant");
  });

  test("a tenant's user sees its own Tenant, and no other", async () => {
    const page = await web.open("/tenants", { as: "tenant" });
    await shows(page.getByRole("region", { name: "Quota shop/budget" }), "of 12");
    await shows(page.getByRole("main"), "1 tenant");
    expect(await page.getByRole("main").innerText()).not.toContain("data");
    await page.goto("/tenants/data");
    await shows(page.getByRole("main"), "No such Tenant");
  });

  test("a quota's use follows its workloads", async () => {
    const namespace = await web.namespace("quota");
    const page = await web.open(`/tenants?q=${namespace}`);
    const card = page.getByRole("region", { name: `Quota ${namespace}/small` });
    await web.apply(
      object(KARMADA_POLICY, "FederatedResourceQuota", `${namespace}/small`, { spec: { overall: { pods: "4" } } }),
    );
    await shows(card, "pods 0 of 4");
    await web.apply(...placed(deployment(`${namespace}/web`, 1), ["member1"]));
    await shows(card, "pods 1 of 4");
  });
}
