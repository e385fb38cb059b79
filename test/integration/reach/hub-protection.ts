import { expect, onTestFinished, test } from "vitest";
import { crd } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { object, t } from "./rig.ts";

const FOR_HUB = "towline.dev/for-hub";
const REFUSAL = /points at a Service.*in a Bundle.*towline\.dev\/for-hub=true/;
const service = { namespace: "nowhere", name: "absent" };

/** Without rules, it is never called. */
const hook = (clientConfig: Json) => ({
  name: "check.example.test",
  clientConfig,
  sideEffects: "None",
  admissionReviewVersions: ["v1"],
});
const hooks = (kind: string, ...webhooks: Json[]) =>
  object("admissionregistration.k8s.io/v1", kind, "check", { webhooks });

const apiService = object("apiregistration.k8s.io/v1", "APIService", "v1.absent.test", {
  spec: { group: "absent.test", version: "v1", groupPriorityMinimum: 1, versionPriority: 1, service },
});

function converted(kind: string, ...names: string[]) {
  const { spec, ...rest } = crd(kind);
  const versions = names.map((name, at) => ({ ...spec.versions[0], name, storage: at === 0 }));
  const conversion = { strategy: "Webhook", webhook: { clientConfig: { service }, conversionReviewVersions: ["v1"] } };
  return { ...rest, spec: { ...spec, versions, conversion } };
}

async function create(each: Json) {
  await t.hub.create(each);
  onTestFinished(() => t.hub.delete(each.kind, each.metadata.name));
}

export function hubProtection() {
  test.each([
    hooks("ValidatingWebhookConfiguration", hook({ service })),
    hooks("MutatingWebhookConfiguration", hook({ service })),
    apiService,
    converted("Gear", "v1", "v2"),
  ])("a $kind that points at a Service is refused unless marked, and then stays editable", async (each) => {
    await expect(t.hub.create(each)).rejects.toThrow(REFUSAL);
    await expect(t.hub.kubectl(["apply", "--server-side", "-f", "-"], JSON.stringify(each))).rejects.toThrow(REFUSAL);

    await create({ ...each, metadata: { ...each.metadata, annotations: { [FOR_HUB]: "true" } } });
    await t.hub.patch(each.kind, each.metadata.name, { metadata: { annotations: null } });
    const edited = await t.hub.patch(each.kind, each.metadata.name, { metadata: { labels: { edited: "yes" } } });
    expect([edited.metadata.annotations, edited.metadata.labels]).toEqual([undefined, { edited: "yes" }]);
  });

  test("what calls no Service is accepted, until an edit makes it call one", async () => {
    const empty = hooks("ValidatingWebhookConfiguration");
    await create(empty);
    await t.hub.patch(empty.kind, "check", { webhooks: [hook({ url: "https://check.example.test" })] });
    await expect(t.hub.patch(empty.kind, "check", { webhooks: [hook({ service })] })).rejects.toThrow(REFUSAL);

    const single = converted("Lever", "v1");
    await create(single);
    // The API server registers an APIService of its own for the group.
    await t.hub.until("APIService", "v1.example.test");
    const { spec } = converted("Lever", "v1", "v2");
    await expect(t.hub.patch(single.kind, single.metadata.name, { spec })).rejects.toThrow(REFUSAL);
  });

  test("a Foo's CRD with a conversion webhook is still installed on the hub", async () => {
    const ns = await t.namespace();
    const spec = { manifests: [converted("Pulley", "v1", "v2")] };
    await t.hub.create(object("toolkit.firefly.io/v1alpha1", "Foo", `${ns}/kinds`, { spec }));
    await t.hub.untilCondition("Foo", `${ns}/kinds`, { type: "CRDsInstalled", status: "True" });
    await t.hub.delete("Foo", `${ns}/kinds`);
    await t.hub.untilGone("CustomResourceDefinition", "pulleys.example.test");
  });
}
