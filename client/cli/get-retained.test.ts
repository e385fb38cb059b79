import { expect, test } from "vitest";
import { retainedRows } from "./get-retained.ts";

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
      ["", ...lab],
    ],
  ],
])("retainedRows with %j", (flags, rows) => {
  expect(retainedRows(items, flags)).toEqual(rows);
});
