import { expect, test } from "vitest";
import { asPolicy } from "../../model/multi-cluster-service.ts";
import { choosePolicy } from "../../plan/match.ts";
import { planSharing } from "./multi-cluster-plan.ts";
import { sharingConditions } from "./multi-cluster-status.ts";

const ALL = ["east", "north", "west"];
const metadata = { namespace: "shop", name: "web", generation: 1 };
const named = (names: string[]) => names.map((name) => ({ name }));
const shared = (providers: string[], consumers: string[]) => ({
  apiVersion: "networking.karmada.io/v1alpha1",
  kind: "MultiClusterService",
  metadata,
  spec: { types: ["CrossCluster"], providerClusters: named(providers), consumerClusters: named(consumers) },
});

/** A Work whose agent has given this reason. With null it has not answered. */
function work(reason: string | null = "Applied") {
  const status = reason === "Applied" ? "True" : "False";
  const conditions = reason ? [{ type: "Applied", status, reason, message: reason, observedGeneration: 1 }] : [];
  return { metadata: { generation: 1 }, status: { conditions } };
}

function input({
  providers = ["west"],
  consumers = ["east"],
  answers = {},
  providing = [],
  consuming = [],
  reporting = ALL,
}) {
  const body = { addressType: "IPv4", ports: [], endpoints: [{ addresses: ["10.0.0.1"] }] };
  return {
    service: shared(providers, consumers),
    placed: new Map(ALL.map((cluster) => [cluster, work(answers[cluster])])),
    joined: { providerClusters: new Set(providing), consumerClusters: new Set(consuming) },
    isUnknown: (cluster) => ![...ALL, "south"].includes(cluster),
    slices: reporting.map((cluster) => ({ cluster, name: "web-1", body })),
  };
}

const WEST_TO_EAST = ["ask west", "west to east"];

test.each([
  { name: "a provider and a consumer", works: WEST_TO_EAST },
  { name: "no consumers mean all", consumers: [], works: [...WEST_TO_EAST, "west to north"] },
  {
    name: "no providers mean all, and none gets its own slices",
    providers: [],
    works: ["ask east", "ask north", "ask west", "north to east", "west to east"],
  },
  { name: "a cluster without the Service takes no part", consumers: ["east", "south"], works: WEST_TO_EAST },
  { name: "a consumer waits until the Service is ours", answers: { east: null }, works: ["ask west"] },
  { name: "so does a provider", answers: { west: "Forbidden" }, works: [] },
  { name: "a rejected edit cuts nobody off", answers: { east: "Invalid" }, consuming: ["east"], works: WEST_TO_EAST },
  { name: "nor does a lost status", answers: { west: null }, providing: ["west"], works: WEST_TO_EAST },
  {
    name: "another's Service gets nothing",
    answers: { east: "AlreadyExists" },
    consuming: ["east"],
    works: ["ask west"],
  },
  { name: "and gives nothing", answers: { west: "OwnedByAnotherWork" }, providing: ["west"], works: [] },
  { name: "a mistyped consumer keeps its slices", consumers: ["eats"], consuming: ["east"], works: WEST_TO_EAST },
  { name: "a mistyped provider goes on providing", providers: ["wets"], providing: ["west"], works: WEST_TO_EAST },
  { name: "a consumer that is taken off loses them", consuming: ["east", "north"], works: WEST_TO_EAST },
  {
    name: "a slip in one list keeps nobody in the other",
    consumers: ["eats"],
    consuming: ["east"],
    providing: ["north", "west"],
    works: WEST_TO_EAST,
  },
])("planSharing: $name", ({ works, ...given }) => {
  const planned = planSharing(input(given)).works.map(({ cluster, content: { spec } }) => {
    const source = spec.workload?.manifests[0].metadata.labels["multicluster.kubernetes.io/source-cluster"];
    return spec.reportEndpointsOf === "shop/web" ? `ask ${cluster}` : `${source} to ${cluster}`;
  });
  expect(planned).toEqual(works);
});

test("slices of one name from two providers stay apart, and belong to the Service's own name", () => {
  const { works } = planSharing(input({ providers: ["north", "west"] }));
  const slices = works.flatMap(({ content }) => content.spec.workload?.manifests ?? []);

  expect(new Set(slices.map(({ metadata }) => metadata.name)).size).toBe(2);
  expect(slices[1].metadata.labels).toEqual({
    "kubernetes.io/service-name": "web",
    "endpointslice.kubernetes.io/managed-by": "import.towline.dev",
    "multicluster.kubernetes.io/source-cluster": "west",
  });
});

test.each([
  { name: "all is well", says: [] },
  {
    name: "a mistyped cluster",
    given: { consumers: ["east", "eats"] },
    says: ["eats: no cluster that this namespace"],
  },
  { name: "a closed cluster", given: { consumers: ["east", "south"] }, says: ["south: the Service is not placed"] },
  { name: "a conflict", given: { answers: { east: "AlreadyExists" } }, says: ["east: AlreadyExists", "No consumer"] },
  { name: "a silent provider", given: { reporting: [] }, says: ["west: its agent has reported no EndpointSlice"] },
  { name: "a refused slice", facts: { stored: () => work("Forbidden") }, says: ["east: Forbidden"] },
  { name: "an unwritten slice", facts: { stored: () => undefined }, says: ["east: waiting for the agent"] },
  { name: "a lost cluster", facts: { isReady: (name) => name !== "east" }, says: ["east: the cluster is not Ready"] },
  { name: "a Tenant", facts: { refusal: "Tenant shop does not allow it" }, says: ["Tenant shop"] },
  { name: "no Service", facts: { isBound: false, placed: new Map() }, says: ["no Service web", "No provider"] },
])("sharingConditions: $name", ({ given = {}, facts, says }) => {
  const all = { ...input(given), isBound: true, isReady: () => true, stored: () => work(), ...facts };
  const conditions = sharingConditions({ ...all, sharing: planSharing(all) });

  const failed = conditions.filter(({ status }) => status !== "True").map(({ message }) => message);
  expect(failed).toEqual(says.map((text) => expect.stringContaining(text)));
});

test.each([
  {
    providers: ["west"],
    consumers: ["west", "east"],
    placement: { clusterAffinity: { clusterNames: ["east", "west"] } },
  },
  { providers: [], consumers: ["east"], placement: {} },
  { providers: ["west"], consumers: [], placement: {} },
])(
  "the Service goes to the providers $providers and the consumers $consumers",
  ({ providers, consumers, placement }) => {
    expect(asPolicy(shared(providers, consumers)).spec.placement).toEqual(placement);
  },
);

test.each([
  { name: "its present policy", rival: { namespace: "shop", name: "old" }, wins: true },
  { name: "a policy of its own name", rival: { namespace: "shop", name: "web" }, wins: true },
  { name: "an enforced policy", rival: { name: "old", annotations: { "towline.dev/enforce": "true" } }, wins: false },
])("a MultiClusterService against $name", ({ rival, wins }) => {
  const own = asPolicy(shared([], []));
  const kind = rival.namespace ? "PropagationPolicy" : "ClusterPropagationPolicy";
  const policy = { kind, metadata: rival, spec: { ...own.spec, priority: 2 ** 31 - 1 } };
  const owner = [rival.namespace ?? [], rival.name].flat().join("/");

  const chosen = choosePolicy({ apiVersion: "v1", kind: "Service", metadata }, [policy, own], owner);
  expect(chosen?.policy).toBe(wins ? own : policy);
});
