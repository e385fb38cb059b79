import { createHash } from "node:crypto";
import type { Bundle } from "../../kube/api/bundle.ts";
import { Label } from "../../kube/api/keys.ts";
import { isTrue } from "../../kube/meta/conditions.ts";
import type { Secret } from "../../kube/meta/objects.ts";
import { deployment, numbered } from "./load.ts";
import { metricOf, peakMiB, presentMiB, resetPeak, untilQuiet } from "./meters.ts";
import { type Run, sum } from "./results.ts";
import { type Bench, type Rig, type Settings, withRig } from "./rig.ts";
import { type Swarm, startSwarm } from "./swarm/swarm.ts";

/** One large Bundle is uploaded, placed in a tenth of a fleet, and then in all of it. */

const MIB = 5;
const OPERATORS = 24;
const WORDS_A_FIELD = 40;
/** A thousand agents check their blobs on one thread, which then answers no ping for minutes. A real agent has its own. */
const PATIENT = { heartbeatSeconds: 2, timeoutSeconds: 600 };
const NAME = "platform";
const BUNDLE = `/apis/towline.dev/v1alpha1/clusterbundles/${NAME}`;
const POLICIES = "/apis/policy.karmada.io/v1alpha1/clusterpropagationpolicies";

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
const noise = (seed: string, outputLength: number): Buffer =>
  createHash("shake256", { outputLength }).update(seed).digest();
const WORDS = numbered("word", 256).map((seed, index) => noise(seed, 1 + (index % 4)).toString("hex"));
const tenthOf = ({ agents }: Settings): number => Math.ceil(agents / 10);

/** Most of a large chart is the descriptions in its CRDs. These words compress about as well as prose does. */
function definition(plural: string, bytes: number): object {
  const properties: Record<string, object> = {};
  for (let index = 0, size = 0; size < bytes; index++) {
    const description = Array.from(noise(`${plural}/${index}`, WORDS_A_FIELD), (byte) => WORDS[byte]).join(" ");
    const field = { [`field${index}`]: { type: "string", description } };
    Object.assign(properties, field);
    size += bytesOf(field) - 1;
  }
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } };
  const spec = {
    group: "example.com",
    scope: "Namespaced",
    names: { plural, kind: plural.toUpperCase() },
    versions: [{ name: "v1", served: true, storage: true, schema }],
  };
  const metadata = { name: `${plural}.example.com` };
  return { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata, spec };
}

async function upload({ display, fleet, hubApi }: Rig): Promise<void> {
  display.step("uploading");
  const manifests = numbered("operator", OPERATORS).flatMap((name) => [
    definition(name, (MIB * 2 ** 20) / OPERATORS),
    deployment(name),
  ]);
  const text = manifests.map((manifest) => JSON.stringify(manifest)).join("\n---\n");
  const file = fleet.plane.supervisor.directory.writeState(`${NAME}.yaml`, text);
  await fleet.towline(["bundle", "apply", NAME, "--cluster-scoped", "-f", file]);
  await untilQuiet(hubApi);
}

/** What the API server holds of any Bundle's content, in any namespace. */
async function storedBytes({ hubApi }: Rig): Promise<number> {
  const { items }: { items: Secret[] } = JSON.parse(
    await hubApi.text("GET", `/api/v1/secrets?labelSelector=${Label.contentOf}`),
  );
  return sum(items.flatMap(({ data }) => Object.values(data ?? {}).map((text) => Buffer.byteLength(text, "base64"))));
}

async function largestBytes({ hubApi }: Rig, collection: string): Promise<number> {
  const { items }: { items: object[] } = JSON.parse(await hubApi.text("GET", collection));
  return Math.max(...items.map(bytesOf));
}

/** Times `place` until so many clusters have the content, and follows the hub's memory until the Bundle is Ready. */
async function deliver(rig: Rig, swarm: Swarm, receivers: number, place: () => Promise<unknown>) {
  const { hub, hubApi } = rig;
  resetPeak(hub);
  const startedMs = Date.now();
  await place();
  // All receive it side by side, so none may finish for long.
  const stallMs = PATIENT.timeoutSeconds * 1_000;
  const { contents } = await swarm.until("delivering", receivers, (state) => state.contents.count, stallMs);
  rig.display.step("waiting for status");
  await untilQuiet(hubApi);
  const status = await rig.waitFor("the Bundle to be Ready", async () => {
    const stored = (await hubApi.get<Bundle>(BUNDLE))?.status;
    return isTrue(stored?.conditions, "Ready") && stored;
  });
  return { seconds: (contents.lastAtMs - startedMs) / 1_000, MiB: peakMiB(hub), bytes: await storedBytes(rig), status };
}

async function measure(rig: Rig): Promise<Run> {
  const { agents, hub, hubApi } = rig;
  const swarm = await startSwarm(rig, { timings: PATIENT });
  await swarm.until("enrolling", agents, ({ connected }) => connected);
  await untilQuiet(hubApi);
  const beforeMiB = presentMiB(hub);
  await upload(rig);
  const uploadedMiB = presentMiB(hub);

  const spec = {
    resourceSelectors: [{ apiVersion: "towline.dev/v1alpha1", kind: "ClusterBundle", name: NAME }],
    placement: { clusterAffinity: { clusterNames: numbered("sim", tenthOf(rig)) } },
  };
  const type = { apiVersion: "policy.karmada.io/v1alpha1", kind: "ClusterPropagationPolicy" };
  const tenth = await deliver(rig, swarm, tenthOf(rig), () =>
    hubApi.create(POLICIES, { ...type, metadata: { name: NAME }, spec }),
  );
  const all = await deliver(rig, swarm, agents, () =>
    hubApi.patch(`${POLICIES}/${NAME}`, { spec: { placement: { clusterAffinity: null } } }),
  );
  const figures = {
    storedRatio: all.bytes / tenth.bytes,
    tenthBytes: tenth.bytes,
    allBytes: all.bytes,
    sentBytesEach: (await metricOf(hub, "towline_blob_bytes_sent_total")) / agents,
    workBytes: await largestBytes(rig, "/apis/work.karmada.io/v1alpha1/works"),
    bindingBytes: await largestBytes(rig, "/apis/work.karmada.io/v1alpha2/clusterresourcebindings"),
    statusBytes: bytesOf(all.status),
    tenthS: tenth.seconds,
    allS: all.seconds,
    beforeMiB,
    uploadedMiB,
    tenthMiB: tenth.MiB,
    allMiB: all.MiB,
    drops: (await swarm.state()).streams.count - agents,
  };
  return { figures, writes: {} };
}

export const bundle = {
  title: (settings: Settings): string =>
    `${MIB} MiB of manifests to ${tenthOf(settings)} and then ${settings.agents} simulated agents`,
  run: (bench: Bench): Promise<Run> => withRig(bench, "bundle", 0, measure),
};
