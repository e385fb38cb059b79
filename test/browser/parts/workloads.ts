import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { SECRET_VALUE } from "../../../hack/fleet/showcase/contents.ts";
import { deployment, placed } from "../../../hack/fleet/showcase/objects.ts";
import { shows } from "../checks.ts";
import type { Web } from "../rig.ts";

const main = (page: Page) => page.getByRole("main");
const matrix = (page: Page) => page.getByRole("table", { name: "Workloads by cluster" });
const tree = (page: Page) => page.getByRole("region", { name: "From policy to pods" });
const openTab = (page: Page, name: string) => main(page).getByRole("link", { name, exact: true }).click();
const choose = (page: Page, label: string, value: string) =>
  page.getByLabel(label, { exact: true }).selectOption(value);

export function workloadTests(web: Web) {
  test("the matrix keeps its filters in the address, and the keyboard leads through it to a cluster's pods", async () => {
    const page = await web.open("/workloads");
    await matrix(page).getByRole("link", { name: "member4: Stale" }).waitFor();
    await web.check(page, "workloads");

    await matrix(page).getByRole("button", { name: "Workload" }).click();
    await shows(matrix(page).getByRole("rowheader"), /data\/archive .* data\/indexer /);

    await choose(page, "Namespace", "shop");
    await choose(page, "State", "unwell");
    await page.getByLabel("Search workloads").fill("payments");
    await expect.poll(() => page.url()).toContain("q=payments");
    await page.reload();
    await expect.poll(() => matrix(page).getByRole("rowheader").count()).toBe(1);
    await shows(matrix(page).getByRole("columnheader"), /Ready member2 member3$/);

    await matrix(page).getByRole("link", { name: "shop/payments" }).focus();
    for (const key of ["ArrowRight", "ArrowRight", "Enter"]) await page.keyboard.press(key);
    await shows(
      tree(page),
      /PropagationPolicy payments .*CrashLoop: .* Cluster member3 .* Pod payments-\S+ CrashLoopBackOff/,
    );
    expect(await tree(page).getByRole("link", { name: "member2" }).count()).toBe(0);
    await choose(page, "Cluster", "");
    await shows(tree(page), /Cluster member2 .* Pod payments.* Cluster member3 .* Pod payments/);
    await web.check(page, "workload");
  });

  test("a tenant's user reads the reasons, a cluster's manifest and the logs", async () => {
    const page = await web.open("/workloads/shop/Deployment.apps/catalog?tab=reasons", { as: "tenant" });
    await shows(main(page), /Chosen member3 · 3 replicas.* overridden by OverridePolicy shop\/catalog/);
    await shows(main(page), "Passed over member1");
    await web.check(page, "workload-reasons");

    await openTab(page, "Manifest");
    await choose(page, "Cluster", "member3");
    await shows(page.locator(".diff-line[data-tone=good]"), /replicas: 3 .*image: mirror\.example\.com\/catalog/);
    await web.check(page, "workload-manifest");

    await openTab(page, "Status");
    // Each cluster's pods arrive by themselves, so another may be the first by the time of the click.
    const links = tree(page).getByRole("link", { name: /^catalog-/ });
    const pod = await links.first().innerText();
    await links.filter({ hasText: pod }).first().click();
    const log = page.getByRole("region", { name: "Log" });
    await shows(log, `pod=${pod} `);
    const count = () => log.locator(".log-line").count();
    const lastLine = () => log.locator(".log-line").last().innerText();
    const before = await lastLine();
    await expect.poll(lastLine).not.toBe(before);
    expect(await log.locator(".log-line", { hasNotText: `pod=${pod} ` }).count()).toBe(0);
    await page.getByRole("button", { name: "Pause" }).click();
    await page.getByLabel("Search lines").fill(before.slice(before.indexOf("tick=")));
    await expect.poll(count).toBeGreaterThan(0);
    await web.check(page, "workload-logs");

    await page.goto("/workloads/data/StatefulSet.apps/warehouse");
    await shows(main(page), "You may not see this workload");
    await page.goto("/workloads/shop/Deployment.apps/catalog?tab=manifest&cluster=member4");
    await shows(main(page), 'is not placed in "member4"');
  });

  test("a Secret's values never reach the browser, and a Bundle shows each of its objects", async () => {
    const page = await web.open("/workloads?kind=bundles");
    await matrix(page).getByRole("link", { name: "ingress" }).click();
    await shows(tree(page), /4\/4 objects healthy Deployment ingress\/gateway .* Pod gateway-/);
    await openTab(page, "Manifest");
    await choose(page, "Object", "Deployment.apps/ingress/gateway");
    await shows(main(page), "image: example.com/gateway:1.12.0");

    const frames: string[] = [];
    page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => frames.push(String(payload))));
    await page.goto(
      `${new URL(page.url()).pathname}?tab=logs&cluster=member1&workload=Deployment.apps/ingress/gateway`,
    );
    await shows(page.getByRole("region", { name: "Log" }), "member1/gateway-");
    await page.goto("/workloads/shop/Secret/storefront?tab=manifest");
    await shows(main(page), 'API_KEY: "***"');
    expect(frames.join()).toContain("API_KEY");
    for (const value of [SECRET_VALUE, btoa(SECRET_VALUE)]) expect(frames.join()).not.toContain(value);
  });

  test("a workload's screen follows it from before it exists, and an event's text stays text", async () => {
    const namespace = await web.namespace("workloads");
    const page = await web.open(`/workloads/${namespace}/Deployment.apps/fresh`);
    await shows(main(page), "There is no such workload");
    await web.apply(...placed(deployment(`${namespace}/fresh`, 1), ["member1"]));
    await shows(tree(page), /Cluster member1 Healthy 1\/1 ready Pod fresh-\S+ Running/);

    await openTab(page, "Events");
    await shows(main(page), "ScalingReplicaSet");
    const member = web.cluster("member1");
    const { uid } = (await member.get("Deployment", `${namespace}/fresh`)).metadata;
    const message = '<img src="x"> <b>bold</b>';
    await member.create({
      apiVersion: "v1",
      kind: "Event",
      metadata: { namespace, name: "markup" },
      involvedObject: { apiVersion: "apps/v1", kind: "Deployment", namespace, name: "fresh", uid },
      type: "Warning",
      reason: "Markup",
      message,
    });
    await shows(main(page), message);
    await web.check(page, "workload-events");
    await choose(page, "Type", "Warning");
    await expect.poll(() => main(page).innerText()).not.toContain("ScalingReplicaSet");
  });
}
