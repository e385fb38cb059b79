import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { type Manifest, object, placed, placing, staging, TOWLINE } from "../../../hack/fleet/showcase/objects.ts";
import { shows } from "../checks.ts";
import type { Web } from "../rig.ts";

const STOREFRONT = "/rollouts/shop/Deployment.apps/storefront";
const STAGES = [
  { name: "canary", clusters: { clusterNames: ["member1"] } },
  { name: "production", approval: "Manual" },
];

/** Opens an action's dialog, and waits until it says this. */
async function begin(page: Page, button: string, says: string | RegExp) {
  await page.getByRole("button", { name: button, exact: true }).click();
  await shows(page.getByRole("dialog"), says);
}

/** Goes ahead with the open dialog, and closes it once it says this. */
async function finish(page: Page, button: string, says: string) {
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("button", { name: button, exact: true }).click();
  await shows(dialog, says);
  await dialog.getByRole("button", { name: "Close" }).click();
}

export function rolloutTests(web: Web): void {
  /** A staged ConfigMap, which needs no pods, at revision 1 in member1 and member2. */
  async function staged() {
    const namespace = await web.namespace("rollouts");
    const version = (text: string): Manifest => object("v1", "ConfigMap", `${namespace}/banner`, { data: { text } });
    await web.apply(staging(version("one"), STAGES), ...placed(version("one"), ["member1", "member2"]));
    const page = await web.open(`/rollouts/${namespace}/ConfigMap/banner`);
    const main = page.getByRole("main");
    await shows(main, "Revision 1 is rolled out.");
    const edit = (text: string) => web.hub.patch("ConfigMap", `${namespace}/banner`, { data: { text } });
    const has = (member: string, text: string) =>
      web.cluster(member).until("ConfigMap", `${namespace}/banner`, { data: { text } });
    return { namespace, page, main, edit, has };
  }

  test("the list puts what needs a person first, and leads to the stages", async () => {
    const page = await web.open("/rollouts?q=shop/");
    await shows(
      page.getByRole("table"),
      /shop\/checkout Deployment Rolled back.*shop\/storefront Deployment Awaiting approval production 2 → 3 1\/3/,
    );
    await web.check(page, "rollouts");
    await page.getByLabel("State", { exact: true }).selectOption("warn");
    await page.reload();
    await shows(page.getByRole("main"), /1 of \d+ rollouts/);

    await page.getByRole("link", { name: "shop/storefront" }).click();
    await shows(
      page.getByRole("region", { name: "1. canary" }),
      /Passed 1\/1 updated, 1 healthy member1 Revision 3 2\/2 ready Healthy/,
    );
    await shows(
      page.getByRole("region", { name: "2. production" }),
      /Awaiting approval 0\/2 updated.*member2 Revision 2/,
    );
    await web.check(page, "rollout");

    await begin(page, "Approve production", /revision 3 go to 2 clusters. member2 member3.*storefront:1\.6\.0/);
    await web.check(page, "rollout-approve");
  });

  test("the history says who approved and what failed, and leads to the changes", async () => {
    const page = await web.open("/rollouts/shop/Deployment.apps/checkout?tab=history");
    await shows(page.getByRole("main"), /Revision 2 Rolled back.*CrashLoop container checkout exits with code 1/);
    await page.goto(`${STOREFRONT}?tab=history`);
    await shows(page.getByRole("main"), "Stage production was approved by admin");
    await web.check(page, "rollout-history");

    await page.getByRole("link", { name: "Changes since 1" }).click();
    await shows(
      page.getByRole("main"),
      /- +image: example.com\/storefront:1\.4\.0.*\+ +image: example.com\/storefront:1\.5\.0/,
    );
    await page.getByLabel("To", { exact: true }).selectOption("3");
    await page.reload();
    await shows(page.getByRole("main"), /RECOMMENDATIONS.*storefront:1\.4\.0.*storefront:1\.6\.0/);
    await web.check(page, "rollout-changes");
  });

  test("an editor sees the changes and may pause, but is not offered approval or another namespace", async () => {
    const page = await web.open(`${STOREFRONT}?tab=changes`, { as: "tenant" });
    await shows(page.getByRole("main"), "storefront:1.6.0");
    await page.getByRole("button", { name: "Pause" }).waitFor();
    expect(await page.getByRole("button", { name: /Approve/ }).count()).toBe(0);

    await page.goto("/rollouts/data/StatefulSet.apps/warehouse");
    await shows(page.getByRole("main"), "You may not see this rollout");
    await page.goto("/rollouts/shop/Deployment.apps/catalog");
    await shows(page.getByRole("main"), "Deployment shop/catalog has no rollout");
  });

  test("it is paused, resumed, approved and undone, and an approval is only for the revision that was shown", async () => {
    const { page, main, edit, has } = await staged();
    await begin(page, "Pause", "No further cluster changes");
    await finish(page, "Pause", "paused");
    await edit("two");
    await shows(main, "Paused on request, at stage canary.");
    await has("member1", "one");

    await begin(page, "Resume", "It has yet to reach 2 clusters. member1 member2");
    await finish(page, "Resume", "resumed");
    await has("member1", "two");

    await begin(page, "Approve production", /revision 2 go to 1 cluster. member2.*text: two/);
    await edit("<b>three</b>");
    await has("member1", "<b>three</b>");
    await finish(page, "Approve", "The rollout has changed since this was shown, so nothing was done.");
    await has("member2", "one");

    await begin(page, "Approve production", /revision 3 go to 1 cluster.*<b>three<\/b>/);
    await finish(page, "Approve", "stage production approved for revision 3");
    await shows(main, "Revision 3 is rolled out.");
    await has("member2", "<b>three</b>");

    await begin(page, "Undo", /Every cluster goes to revision 1 at once.*member1 member2/);
    await finish(page, "Undo", "rolled back to revision 1");
    await Promise.all([has("member1", "one"), has("member2", "one")]);
    await begin(page, "Start again", "Revision 3 starts again from the first stage");
    await finish(page, "Resume", "revision 3 started again");
    await has("member1", "<b>three</b>");
  });

  test("a later stage is approved ahead, and a cluster that blocks its own is skipped", async () => {
    const { namespace, page, main, edit, has } = await staged();
    const suspension = { dispatchingOnClusters: { clusterNames: ["member1"] } };
    await web.hub.patch("PropagationPolicy", `${namespace}/banner`, { spec: { suspension } });
    await web.hub.until("ResourceBinding", `${namespace}/banner-configmap`, { spec: { suspension } });
    await edit("two");
    await shows(page.getByRole("region", { name: "1. canary" }), /Blocked.*member1.*Blocks the stage/);
    await web.check(page, "rollout-blocked");

    await begin(page, "Approve ahead", "revision 2 go to 1 cluster. member2");
    await finish(page, "Approve", "stage production approved for revision 2");
    await shows(main, "Approved by admin");
    await begin(page, "Skip what blocks it", "without waiting for 1 cluster");
    await finish(page, "Skip", "member1 skipped for revision 2");
    await has("member2", "two");
  });

  test("a ClusterBundle goes back to a chosen revision, and its Secret's values never reach the browser", async () => {
    const namespace = await web.namespace("rollouts");
    const version = (word: string): Manifest => {
      const manifests = [object("v1", "Secret", `${namespace}/key`, { stringData: { word } })];
      return object(TOWLINE, "ClusterBundle", namespace, { spec: { manifests } });
    };
    // A client-side apply keeps a copy of the values in an annotation.
    const release = (word: string) =>
      web.hub.kubectl(["apply", "--validate=false", "-f", "-"], JSON.stringify(version(word)));
    const policies = [staging(version(""), [{ name: "all" }]), placing(version(""), ["member1"])];
    onTestFinished(async () => {
      for (const { kind } of [version(""), ...policies]) await web.hub.delete(kind, namespace);
    });
    await web.apply(...policies);
    await release("sesame-one");
    await web.cluster("member1").until("Secret", `${namespace}/key`);
    await release("sesame-two");

    const page = await web.open("/rollouts");
    const frames: string[] = [];
    page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => frames.push(String(payload))));
    await page.goto(`/rollouts/-/ClusterBundle.towline.dev/${namespace}?tab=history`);
    await shows(page.getByRole("main"), "Revision 2 is rolled out.");
    await begin(page, "Go back to 1", /Secret \S+\/key Changed It differs only in what is not shown/);
    await finish(page, "Undo", "rolled back to revision 1");
    await web.cluster("member1").until("Secret", `${namespace}/key`, { data: { word: btoa("sesame-one") } });
    expect(frames.join()).toContain("stringData");
    expect(frames.join()).not.toContain("sesame");
  });
}
