import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { object, placed } from "../../../hack/fleet/showcase/objects.ts";
import { shows } from "../checks.ts";
import type { Web } from "../rig.ts";

const section = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const button = (page: Page, name: string) => page.getByRole("main").getByRole("button", { name, exact: true });

/** Goes ahead with the open dialog, waits for its outcome, and closes it. */
async function goAhead(page: Page, name: string, outcome: string): Promise<void> {
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("button", { name }).click();
  await shows(dialog, outcome);
  await dialog.getByRole("button", { name: "Close" }).click();
}

export function clusterTests(web: Web): void {
  test("the list is searched, filtered and sorted, and its address keeps that", async () => {
    const page = await web.open("/clusters");
    const names = () => page.getByRole("table").getByRole("link").allInnerTexts();
    await shows(page.getByRole("row", { name: "member4" }), /Not Ready.*Stale/);
    await shows(page.getByRole("row", { name: "member3" }), "unhealthy");
    await web.check(page, "clusters");

    await page.getByRole("searchbox").pressSequentially("on-premises");
    await button(page, "Name").click();
    await page.waitForURL("/clusters?q=on-premises&sort=-name");
    await page.reload();
    await expect.poll(names).toEqual(["member4", "member3"]);
    await page.getByLabel("State").selectOption("Not Ready");
    await expect.poll(names).toEqual(["member4"]);
    await page.getByRole("searchbox").fill("<b>none</b>");
    await shows(page.getByRole("main"), "No cluster matches");
  });

  test("one cluster shows its details, capacity, conditions and workloads", async () => {
    const page = await web.open("/clusters/member2");
    await shows(section(page, "Details"), /Kubernetes v1\..*Region eu-west.*env=production/);
    await shows(section(page, "Capacity"), /CPU requested [\d.]+ of \d+ cores/);
    await shows(section(page, "Conditions"), "Ready is True");
    await shows(page.getByRole("row", { name: "shop/payments" }), "Unhealthy");
    await shows(page.getByRole("row", { name: "shop/translations" }), "Held");
    await web.check(page, "cluster");

    await page.goto("/clusters/member4");
    await shows(page.getByRole("alert"), "what it last reported");
    await shows(page.getByRole("row", { name: "platform/prices" }), "Stale");
    await web.check(page, "cluster-lost");
    await page.goto("/clusters/absent");
    await shows(page.getByRole("main"), "No such cluster");
  });

  test("a cluster is cordoned, drained and uncordoned", async () => {
    // A cluster without an agent, so that nothing of the showcase moves.
    const name = await web.namespace("spare");
    const page = await web.open(`/clusters/${name}`);
    const metadata = { name, annotations: { "towline.dev/force": "true" } };
    await web.hub.create({ apiVersion: "cluster.karmada.io/v1alpha1", kind: "Cluster", metadata, spec: {} });
    onTestFinished(async () => {
      await web.hub.delete("Cluster", name);
      await web.hub.untilGone("Cluster", name);
    });
    const apiEnablements = [{ groupVersion: "v1", resources: [{ name: "configmaps", kind: "ConfigMap" }] }];
    await web.hub.untilCondition("Cluster", name, { reason: "NotEnrolled" });
    await web.hub.patch("Cluster", name, { status: { apiEnablements } }, "status");
    const taints = async () => (await web.hub.get("Cluster", name)).spec.taints?.map(({ key }) => key) ?? [];
    const dialog = page.getByRole("dialog");

    await button(page, "Cordon").click();
    await goAhead(page, "Cordon", "is cordoned");
    expect(await taints()).toContain("cluster.karmada.io/unschedulable");
    await button(page, "Uncordon").click();
    await goAhead(page, "Uncordon", "is uncordoned");

    await button(page, "Drain").click();
    await shows(dialog, "It has no workloads to move.");
    await web.apply(...placed(object("v1", "ConfigMap", `${name}/late`), [name]));
    await web.hub.until("ResourceBinding", `${name}/late-configmap`, { spec: { clusters: [{ name }] } });
    await dialog.getByRole("button", { name: "Drain" }).click();
    await shows(dialog, "Nothing was changed: 1 workload came");
    expect(await taints()).not.toContain("towline.dev/drain");

    await dialog.getByRole("button", { name: "Start again" }).click();
    await shows(dialog, `ConfigMap ${name}/late`);
    await web.check(page, "drain");
    await goAhead(page, "Drain", "the hub is moving its workloads");
    await shows(section(page, "Left to drain"), "late stays: no other cluster can take it");
    await shows(section(page, "Details"), "towline.dev/drain:NoExecute");
    await button(page, "Uncordon").click();
    await goAhead(page, "Uncordon", "is uncordoned");
    expect((await taints()).join()).not.toMatch(/drain|unschedulable/);
  });

  test("a join token is made, and its Helm command copied", async () => {
    const page = await web.open("/clusters");
    const dialog = page.getByRole("dialog");
    await button(page, "Join a cluster").click();
    await dialog.getByLabel("Cluster name").fill("North");
    await shows(dialog, "The name must be lower-case");
    expect(await dialog.getByRole("button", { name: "Make token" }).isDisabled()).toBe(true);
    await dialog.getByLabel("Cluster name").fill("north");
    await web.check(page, "join");
    await dialog.getByLabel("Cluster name").press("Enter");
    await dialog.getByRole("button", { name: "Copy" }).click();
    const copied = () => page.evaluate<string>("navigator.clipboard.readText()");
    await expect.poll(copied).toMatch(/^helm install towline-agent '?\/.*\/charts\/agent.*cluster\.name=north/s);
    const secret = `towline-system/towline-token-${/token=(\w+)\./.exec(await copied())?.[1]}`;
    expect(atob((await web.hub.get("Secret", secret)).data.cluster)).toBe("north");
    await web.hub.delete("Secret", secret);
    await web.check(page, "join-command");
  });

  test("a tenant's user sees its clusters, and is offered no action on them", async () => {
    const page = await web.open("/clusters", { as: "tenant" });
    await page.getByRole("link", { name: "member3" }).waitFor();
    expect(await button(page, "Join a cluster").count()).toBe(0);
    await page.getByRole("link", { name: "member3" }).click();
    await shows(section(page, "Workloads"), "shop/catalog");
    expect(await page.getByRole("main").innerText()).not.toMatch(/Cordon|Drain|data\//);
  });
}
