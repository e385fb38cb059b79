import { expect, test } from "vitest";
import { Cluster, Service, Work, Workload } from "../../../proto/towline/v1/status.ts";
import {
  CLUSTER_COLUMNS,
  type Column,
  RETAINED_COLUMNS,
  rowOf,
  SERVICE_COLUMNS,
  WORK_COLUMNS,
  WORKLOAD_COLUMNS,
} from "./columns.ts";
import { parseTarget, printerFor } from "./get.ts";
import { changesBetween, fetchAll } from "./listings.ts";

const EMPTY = new Uint8Array();
const stale = { since: undefined, ageSeconds: 300 };
const ref = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "web" };
const web = { ...Workload.decode(EMPTY), ref, ready: true, created: new Date(0) };

function cells<T>(columns: readonly Column<T>[], item: T) {
  const row = rowOf(columns, item, 0);
  return Object.fromEntries(columns.map(({ title }, at) => [title, row[at]]));
}

test.each([
  ["clusters", undefined, "clusters", ""],
  ["Cluster", "east", "clusters", "east"],
  ["po", "web-0", "pods", "web-0"],
  ["event", undefined, "events", ""],
  ["svc/web", undefined, "services", "web"],
  ["workload", "deploy/web", "workloads", "deploy/web"],
])("get %s %s", (first, second, kind, name) => expect(parseTarget(first, second, {})).toEqual({ kind, name }));

test.each([
  ["nodes", undefined, {}, "expected clusters, workloads, works, services"],
  ["works", undefined, { for: "deploy/web" }, "are for pods and events"],
  ["works", undefined, { cluster: "a,b" }, "takes one name"],
  ["clusters", "", {}, "may not be empty"],
  ["clusters", "east", { selector: "a" }, "not both"],
  ["services", undefined, { selector: "a" }, "no labels"],
  ["clusters", undefined, { cluster: "a" }, "does not filter"],
])("get %s %j with %j is refused", (first, second, flags, message) => {
  expect(() => parseTarget(first, second, flags)).toThrow(message);
});

test("every kind shows stale status with its age", () => {
  const taints = [{ key: "k", value: "", effect: "NoSchedule" }];
  expect(cells(CLUSTER_COLUMNS, { ...Cluster.decode(EMPTY), stale, taints })).toMatchObject({
    STATUS: "NotReady(stale 5m),SchedulingDisabled",
    TAINTS: "k:NoSchedule",
  });
  expect(cells(WORK_COLUMNS, { ...Work.decode(EMPTY), applied: true, stale }).STATUS).toBe("Applied(stale 5m)");
  const exporters = [..."abcdefg"].map((cluster) => ({
    cluster,
    endpoints: 2,
    readyEndpoints: 1,
    stale: cluster === "g" ? stale : undefined,
  }));
  expect(cells(SERVICE_COLUMNS, { ...Service.decode(EMPTY), exporters })).toMatchObject({
    ENDPOINTS: "7/14",
    EXPORTERS: "g(stale 5m),a,b,c,d,+2 more",
  });
});

test("a watched table has one header, and says only who a deleted item was", () => {
  const linesOf = printerFor({ columns: WORKLOAD_COLUMNS, nameOf: () => "" }, { allNamespaces: true });
  expect(linesOf([], 0)).toEqual([]);
  expect([
    ...linesOf([{ type: "ADDED", object: web }], 9_000),
    ...linesOf([{ type: "DELETED", object: web }], 0),
  ]).toEqual([
    "NAMESPACE   NAME                  STATUS   HEALTH    REPLICAS   CLUSTERS   AGE",
    "shop        deployment.apps/web   Ready    Unknown   <none>     <none>     9s",
    "shop        deployment.apps/web   Deleted",
  ]);
});

test.each([undefined, "wide", "name", "json", "yaml"] as const)("a hostile name stays text with -o %s", (output) => {
  const object = { ...web, ref: { ...ref, name: "a\u001b]0;\u009bb" } };
  const linesOf = printerFor<Workload>(
    { columns: WORKLOAD_COLUMNS, nameOf: (item) => item.ref?.name ?? "" },
    { output },
  );
  const text = linesOf([{ type: "ADDED", object }], 0).join("");
  expect(text).toContain("]0;");
  expect(text.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
});

test("a list follows page tokens, past a page with no match", async () => {
  const pages = new Map([
    ["", { items: [1, 2], nextPageToken: "b" }],
    ["b", { items: [4], nextPageToken: "c" }],
    ["c", { items: [5], nextPageToken: "" }],
  ]);
  const page = async (token: string) => pages.get(token) ?? expect.unreachable();
  expect(await fetchAll({ single: false, page, matches: (n) => n % 2 === 1 })).toEqual([1, 5]);
});

test("a second snapshot gives only what changed", () => {
  const snapshot = (items: Record<string, number[]>) => new Map(Object.entries(items));
  expect(changesBetween(snapshot({ a: [1], b: [2], c: [3] }), snapshot({ a: [1], b: [4], d: [5] }))).toEqual([
    { type: "MODIFIED", object: [4] },
    { type: "ADDED", object: [5] },
    { type: "DELETED", object: [3] },
  ]);
});

const items = [
  {
    cluster: "a",
    reason: "moved",
    ref: { apiVersion: "v1", kind: "PersistentVolumeClaim", namespace: "shop", name: "data" },
  },
  { cluster: "b", reason: "in use", ref: { apiVersion: "v1", kind: "Namespace", namespace: "", name: "lab" } },
];
const [header, data, lab] = [
  ["OBJECT", "CLUSTER", "REASON"],
  ["persistentvolumeclaim/data", "a", "moved"],
  ["namespace/lab", "b", "in use"],
];

test.each([
  [{}, [header, data, lab]],
  [{ headers: false }, [data, lab]],
  [
    { allNamespaces: true },
    [
      ["NAMESPACE", ...header],
      ["shop", ...data],
      ["<none>", ...lab],
    ],
  ],
])("the table of retained objects with %j", (flags, rows) => {
  const linesOf = printerFor({ columns: RETAINED_COLUMNS, nameOf: () => "" }, flags);
  const changes = items.map((object) => ({ type: "ADDED" as const, object }));
  expect(linesOf(changes, 0).map((line) => line.split(/ {3,}/))).toEqual(rows);
});
