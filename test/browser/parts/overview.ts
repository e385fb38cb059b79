import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { readKubeconfig, writeKubeconfig } from "../../../hack/fleet/kubeconfig.ts";
import { object, placed, placing, TOWLINE } from "../../../hack/fleet/showcase/objects.ts";
import { shows } from "../checks.ts";
import type { Web } from "../rig.ts";

const RBAC = "rbac.authorization.k8s.io";
const section = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

/** The kubeconfig of a new service account, which has this stock role in its namespace, or none. */
async function userIn(web: Web, namespace: string, role?: string): Promise<string> {
  const subjects = [{ kind: "ServiceAccount", namespace, name: "user" }];
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: role };
  const binding = object(`${RBAC}/v1`, "RoleBinding", `${namespace}/user`, { roleRef, subjects });
  await web.hub.create(object("v1", "ServiceAccount", `${namespace}/user`), ...(role ? [binding] : []));
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/user/token`;
  const { status } = await web.hub.cluster.api.create(path, { spec: {} });
  const { server, ca } = readKubeconfig(web.hub.cluster.kubeconfig);
  const file = join(web.dir, `${namespace}.kubeconfig`);
  writeKubeconfig(file, "user", { server, ca, token: status.token }, namespace);
  return file;
}

export function overviewTests(web: Web): void {
  test("it lists what is wrong, and groups the fleet by a label", async () => {
    const page = await web.open("/");
    await shows(section(page, "Clusters not Ready"), "member4");
    await shows(section(page, "Unhealthy workloads"), /shop\/payments Deployment in member\d.* CrashLoop/);
    await shows(section(page, "Rollouts that wait"), /shop\/storefront.*Awaiting approval/);
    await shows(section(page, "Held withdrawals"), "22 objects in member2");
    await shows(section(page, "Retained objects"), "PersistentVolumeClaim data/archive in member2");

    await page.getByLabel("Group by").selectOption("env");
    await page.waitForURL("/?group=env");
    await page.reload();
    await shows(section(page, "Fleet"), /env=edge 1 cluster member4 Not Ready env=production 2 clusters member2/);
    await web.check(page, "overview");

    await page.evaluate("window.isSameDocument = true");
    await section(page, "Fleet").getByRole("link", { name: "member4" }).press("Enter");
    await page.waitForURL("/clusters/member4");
    expect(await page.evaluate("window.isSameDocument")).toBe(true);
  });

  test("a held withdrawal is shown, and then confirmed by keyboard", async () => {
    const namespace = await web.namespace("held");
    const manifests = Array.from({ length: 21 }, (_, at) => object("v1", "ConfigMap", `part-${at}`));
    const bundle = object(TOWLINE, "Bundle", `${namespace}/parts`, { spec: { manifests } });
    await web.apply(...placed(bundle, ["member1", "member3"]));
    const page = await web.open("/");
    await web.hub.untilCondition("ResourceBinding", `${namespace}/parts-bundle`, {
      type: "FullyApplied",
      status: "True",
    });
    await web.apply(placing(bundle, ["member1"]));

    const row = section(page, "Held withdrawals").getByRole("listitem").filter({ hasText: namespace });
    await row.getByRole("button", { name: "Confirm" }).press("Enter");
    const dialog = page.getByRole("dialog");
    await shows(dialog, `Delete ConfigMap ${namespace}/part-20 in member3`);
    await web.check(page, "confirm");
    expect(await web.cluster("member3").get("ConfigMap", `${namespace}/part-0`)).toBeDefined();
    await dialog.getByRole("button", { name: "Confirm" }).press("Enter");
    await shows(dialog, "Confirmed.");
    await page.keyboard.press("Escape");
    await dialog.waitFor({ state: "detached" });
    await row.waitFor({ state: "detached" });
    await web.cluster("member3").untilGone("ConfigMap", `${namespace}/part-0`);
  });

  test("a tenant's user sees its own troubles, and nobody else's", async () => {
    const page = await web.open("/", { as: "tenant" });
    await shows(section(page, "Unhealthy workloads"), "shop/payments");
    await shows(section(page, "Held withdrawals"), "shop/translations");
    await shows(section(page, "Fleet"), "member3");
    expect(await page.getByRole("main").innerText()).not.toMatch(/member4|data\/|platform\//);
  });

  test("someone without clusters is told how one joins", async () => {
    const namespace = await web.namespace("empty");
    const spec = { namespaces: [namespace], clusters: { clusterNames: ["nowhere"] } };
    await web.hub.create(object(TOWLINE, "Tenant", namespace, { spec }));
    onTestFinished(() => web.hub.delete("Tenant", namespace));
    await web.hub.until("Tenant", namespace, { status: expect.anything() });
    const page = await web.open("/", { as: await userIn(web, namespace, "view") });
    await shows(page.getByRole("main"), /There are no clusters yet.*towline token create/);
    await web.check(page, "overview-empty");
  });

  test("someone without rights is told so, and not that all is well", async () => {
    const page = await web.open("/", { as: await userIn(web, await web.namespace("denied")) });
    await shows(page.getByRole("main"), /You may not see workloads.*You may not see clusters/);
    expect(await page.getByRole("main").innerText()).not.toContain("Nothing needs");
    await web.check(page, "overview-denied");
  });

  test("an unknown address leads back, and the chosen theme survives a reload", async () => {
    const page = await web.open("/no/such/screen");
    await page.getByRole("link", { name: "Go to the overview" }).press("Enter");
    await shows(page.getByRole("heading", { level: 1 }), "Overview");
    await page.getByRole("button", { name: "Change to light" }).click();
    await page.getByRole("button", { name: "Change to dark" }).click();
    await page.reload();
    await expect.poll(() => page.evaluate("getComputedStyle(document.body).colorScheme")).toBe("dark");
    await page.getByRole("button", { name: "Change to system" }).click();
  });
}
