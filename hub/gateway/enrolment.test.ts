import { status } from "@grpc/grpc-js";
import { expect, test } from "vitest";
import type { Cluster } from "../../kube/api/cluster.ts";
import { enrolmentRefusal } from "./enrolment.ts";

const NOW = "2030-01-01T00:00:00Z";
const applicant = { cluster: "east", memberId: "uid", keyHash: "key" };
const fresh = { id: "id", cluster: "east", expires: "2030-01-02T00:00:00Z", usedBy: undefined };
const cluster = (name: string, id?: string, deletionTimestamp?: string) =>
  ({ metadata: { name, deletionTimestamp }, spec: { id } }) as Cluster;

test.each([
  { name: "a new cluster", clusters: [cluster("west", "other")] },
  { name: "a retry with the same key", token: { usedBy: "key" }, clusters: [cluster("east", "uid")] },
  { name: "a Cluster made beforehand", clusters: [cluster("east")] },
  { name: "another name's token", token: { cluster: "west" }, code: status.PERMISSION_DENIED },
  { name: "a token that another key used", token: { usedBy: "other" }, code: status.PERMISSION_DENIED },
  { name: "a token that has just expired", token: { expires: NOW }, code: status.PERMISSION_DENIED },
  { name: "a token with a damaged expiry", token: { expires: "" }, code: status.PERMISSION_DENIED },
  { name: "a name in use", clusters: [cluster("east", "other")], code: status.ALREADY_EXISTS },
  { name: "a second name", clusters: [cluster("west", "uid")], code: status.ALREADY_EXISTS },
  { name: "a name being freed", clusters: [cluster("east", "other", NOW)], code: status.UNAVAILABLE },
  { name: "an old name being left", clusters: [cluster("west", "uid", NOW)], code: status.UNAVAILABLE },
])("enrolmentRefusal: $name", ({ token, clusters = [], code }) => {
  expect(enrolmentRefusal(applicant, { ...fresh, ...token }, clusters, Date.parse(NOW))?.code).toBe(code);
});
