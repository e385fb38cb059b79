import { expect, test } from "vitest";
import { answerer } from "./answer.ts";

test("an agent reads nothing for the hub unless its admin has allowed it", async () => {
  const member = { client: { until: () => ({}) } };
  const question = { kind: { $case: "read", value: { object: { apiVersion: "v1", kind: "Secret", name: "keys" } } } };
  const answer = answerer(member, { logs: true })(question, async () => {}, new AbortController().signal);
  await expect(answer).rejects.toThrow("has not switched promotion on");
});
