import { expect, test } from "vitest";
import { object, placed } from "../../../hack/fleet/showcase/objects.ts";
import { shows } from "../checks.ts";
import type { Web } from "../rig.ts";

export function serviceTests(web: Web): void {
  test("a shared Service shows its exporters and importers, also to a tenant's user", async () => {
    const page = await web.open("/services?q=shop/catalog", { as: "tenant" });
    await shows(page.getByRole("table"), "shop/catalog Serving 6/6 member2, member3 member1");
    await web.check(page, "services");

    await page.getByRole("link", { name: "shop/catalog" }).click();
    await shows(page.getByRole("region", { name: "Exporters" }), /member2 3\/3 endpoints ready Serving member3 3\/3/);
    await shows(page.getByRole("region", { name: "Importers" }), "member1");
    await web.check(page, "service");
  });

  test("an import that nothing exports appears by itself, and says so", async () => {
    const namespace = await web.namespace("services");
    const page = await web.open(`/services/${namespace}/ghost`);
    await shows(page.getByRole("main"), "No such Service is shared");

    const spec = { type: "ClusterSetIP", ports: [{ port: 80 }] };
    const imported = object("multicluster.x-k8s.io/v1alpha1", "ServiceImport", `${namespace}/ghost`, { spec });
    await web.apply(...placed(imported, ["member1"]));
    await shows(page.getByRole("main"), /No exporter.*No cluster exports it/);
    await expect.poll(() => page.getByRole("link", { name: "member1" }).count()).toBe(1);
  });
}
