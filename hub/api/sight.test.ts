import { describe, expect, test } from "vitest";
import { tenancyFrom } from "../model/tenancy.ts";
import { requireOnCluster, sightOf, tenantNamespacesOf } from "./sight.ts";
import { clusterSeenBy } from "./status/clusters.ts";
import { quotaView } from "./status/quotas.ts";

const user = { username: "ann", groups: [] };
const tenants = [
  { metadata: { name: "shop" }, spec: { namespaces: ["shop", "shared"], clusters: { exclude: ["west"] } } },
  { metadata: { name: "data" }, spec: { namespaces: ["data", "shared"], clusters: { exclude: ["east"] } } },
];
const FLEET = ["east", "north", "west"];

function hubWith(isRequired = false) {
  const namespaces = ["data", "free", "shared", "shop"].map((name) => ({ metadata: { name } }));
  const works = ["shop", "data"].map((name) => ({ metadata: { name }, livesIn: [`Namespace/${name}`] }));
  return {
    clusters: new Map(FLEET.map((name) => [name, { metadata: { name }, status: { orphanedWorks: { count: 3 } } }])),
    works: { find: () => works },
    catalog: {
      tenants: { isInUse: true, namespaces: { list: () => namespaces } },
      tenancyOf: (name) => tenancyFrom({ tenants, records: [], isRequired }, name, { name }),
    },
  };
}

/** Each right is `verb resource`, with `@namespace` where a RoleBinding gives it. */
function holding(...rights: string[]) {
  const may = async (_user, { verb, resource, subresource, namespace }) => {
    const right = `${verb} ${subresource ?? resource}`;
    return rights.includes(right) || rights.includes(`${right}@${namespace}`);
  };
  const require = async (who, right) => {
    if (!(await may(who, right))) throw new Error("denied");
  };
  return { may, require };
}

test.each([
  ["shop", [], false, ["east", "north"]],
  ["shared", [], false, ["north"]],
  ["free", [], false, FLEET],
  ["free", [], true, []],
  ["shop", ["list clusters"], true, FLEET],
])("from %s, with %j and a Tenant required: %s, a caller sees %j", async (namespace, rights, isRequired, seen) => {
  const sight = await sightOf(hubWith(isRequired), holding(...rights), user);
  expect(FLEET.filter((cluster) => sight.shows(namespace, cluster))).toEqual(seen);
});

test("a namespace in no Tenant makes nobody a tenant", async () => {
  const callers = holding("list resourcebindings@free", "list resourcebindings@shop");
  expect(await tenantNamespacesOf(hubWith(), callers, user)).toEqual(["shop"]);
});

describe("the proxy", () => {
  const [IN_SHOP, IN_DATA] = ["list resourcebindings@shop", "list resourcebindings@data"];
  test.each([
    [["get proxy"], []],
    [["get proxy", "get clusters"], FLEET],
    [
      ["get proxy", IN_SHOP],
      ["east", "north"],
    ],
    [["get proxy", IN_SHOP, "get clusters"], FLEET],
    [
      ["get proxy@shop", IN_SHOP],
      ["east", "north"],
    ],
    [
      ["get proxy@shop", IN_SHOP, IN_DATA],
      ["east", "north"],
    ],
    [
      ["get proxy@shop", IN_SHOP, "get clusters"],
      ["east", "north"],
    ],
    [["get proxy@shop"], []],
    [["get proxy@free", "list resourcebindings@free"], []],
    [[IN_SHOP], []],
  ])("with %j leads to %j", async (rights, reached) => {
    const right = { verb: "get", group: "", resource: "clusters", subresource: "proxy" };
    const tries = FLEET.map((name) => requireOnCluster(hubWith(), holding(...rights), user, { ...right, name }));
    const outcomes = await Promise.allSettled(tries);
    expect(FLEET.filter((_, at) => outcomes[at].status === "fulfilled")).toEqual(reached);
  });
});

test("a tenant's view of a cluster counts only its own Works", () => {
  expect(clusterSeenBy(hubWith(), "north", undefined)).toMatchObject({ works: 2, orphanedWorks: 3 });
  expect(clusterSeenBy(hubWith(), "north", new Set(["shop"]))).toMatchObject({ works: 1, orphanedWorks: 0 });
});

test("a namespace that leaves its Tenant during a watch does not open the fleet", () => {
  expect(clusterSeenBy(hubWith(), "north", new Set(["free"]))).toBeUndefined();
});

test("a quota shows the assignments of the tenant's clusters, and no use that is not known", async () => {
  const staticAssignments = ["east", "west"].map((clusterName) => ({ clusterName, hard: { cpu: 2 } }));
  const quota = {
    metadata: { namespace: "shop", name: "budget" },
    spec: { overall: { pods: 9, cpu: "4" }, staticAssignments },
    status: { overallUsed: { cpu: "500m" }, aggregatedStatus: [{ clusterName: "east", used: { cpu: "250m" } }] },
  };
  expect(quotaView(quota, await sightOf(hubWith(), holding(), user))).toMatchObject({
    overall: [
      { resource: "cpu", used: "500m", limit: "4" },
      { resource: "pods", used: "", limit: "9" },
    ],
    assignments: [{ cluster: "east", resources: [{ resource: "cpu", used: "250m", limit: "2" }] }],
  });
});
