import { once } from "node:events";
import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { outputOf } from "../../../hack/bootstrap/child.mjs";
import { bundleFile } from "../../../hack/build/bundles.ts";
import { DIST_DIR } from "../../../hack/checkout.mjs";
import { reservePort } from "../../../hack/fleet/ports.ts";
import { TcpProxy } from "../../support/tcp-proxy.ts";
import { accessibilityProblems, shows } from "../checks.ts";
import type { Ui, Web } from "../rig.ts";

export function servingTests(web: Web): void {
  /** A tab in a browser that has never been let in. */
  async function freshTab(): Promise<Page> {
    const context = await web.browser.newContext();
    onTestFinished(() => context.close());
    return context.newPage();
  }

  async function serve(...flags: string[]): Promise<Ui> {
    const ui = await web.serve(undefined, flags);
    onTestFinished(() => void ui.child.kill());
    return ui;
  }

  const listsClusters = (page: Page) => shows(page.getByRole("table"), "member1");

  test("a link admits one browser, Enter gives another, and a shared address opens", async () => {
    const { link, origin, child, output } = await serve("--port", "0");
    const [first, second] = [await freshTab(), await freshTab()];
    await first.goto(link);
    await shows(first.locator(".session"), "Live admin");
    expect(first.url()).toBe(`${origin}/`);

    await second.goto(link);
    await shows(second.getByRole("main"), /This link has been used.*Press Enter/);
    expect(await accessibilityProblems(second)).toEqual([]);
    child.stdin?.write("\n");
    await expect.poll(() => output.stdout).toMatch(/^(http\S+\n){2}$/);
    await second.goto(output.stdout.split("\n")[1]);
    await shows(second.locator(".session"), "Live admin");

    // To a browser, localhost is another site than 127.0.0.1.
    await second.goto(origin.replace("127.0.0.1", "localhost"));
    await shows(second.getByRole("main"), "This browser has not been let in");
    await second.evaluate(`void setTimeout(() => location.assign("${origin}/clusters?sort=-name"))`);
    await second.getByRole("link", { name: "Open this address" }).click();
    await listsClusters(second);
    expect(second.url()).toBe(`${origin}/clusters?sort=-name`);
  });

  test("the page says when it has lost the hub or the command, and catches up by itself", async () => {
    const { data } = await web.hub.get("ConfigMap", "towline-system/hub-info");
    const line = await TcpProxy.start(Number(data.address.split(":").at(-1)));
    onTestFinished(() => line.close());
    const flags = ["--port", String(await reservePort()), "--hub", `127.0.0.1:${line.port}`];
    const { link, origin, child } = await serve(...flags);
    const page = await freshTab();
    await page.goto(link);
    await page.goto(`${origin}/clusters`);
    await listsClusters(page);

    line.refuse();
    await shows(page.getByRole("alert"), /Lost the hub.*may be out of date/);
    await listsClusters(page);
    await web.check(page, "hub-lost");
    const label = (value: string | null) =>
      web.hub.patch("Cluster", "member2", { metadata: { labels: { meanwhile: value } } });
    await label("changed");
    onTestFinished(async () => void (await label(null)));
    await page.getByRole("searchbox").fill("meanwhile");
    await page.getByRole("table").waitFor({ state: "detached" });
    line.resume();
    await shows(page.getByRole("table"), "member2");
    await shows(page.locator(".session"), "Live");

    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([0, null]);
    await shows(page.getByRole("alert"), /Lost towline ui.*Start it again/);
    await (await page.context().newPage()).goto((await serve(...flags)).link);
    await page.bringToFront();
    await shows(page.locator(".session"), "Live");
    await shows(page.getByRole("table"), "member2");
  });

  test("a kubeconfig that leads to no hub is refused by name", async () => {
    const args = ["ui", "--no-open", "--port", "0", "--kubeconfig", web.directory.kubeconfig("member1")];
    await expect(outputOf(process.execPath, [bundleFile(DIST_DIR, "towline"), ...args])).rejects.toThrow(
      "has no ConfigMap towline-system/hub-info",
    );
  });
}
