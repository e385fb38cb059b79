// What the kinds know for the sake of charts: which fields a member fills in, and when a hook has ended.
import { expect, test } from "vitest";
import { keepBundle } from "./ca-bundle.ts";
import { job } from "./job.ts";
import { pod } from "./pod.ts";
import { secret } from "./secret.ts";

test.each([
  ["none is declared", { service: {} }, true, "theirs"],
  ["the declared one has not changed", { service: {}, caBundle: "ours" }, false, "theirs"],
  ["the manifest has changed", { service: {}, caBundle: "ours" }, true, "ours"],
  ["it is for a URL", { url: "https://example.test", caBundle: "ours" }, false, "ours"],
  ["verification is off", { service: {}, insecureSkipTLSVerify: true }, false, undefined],
])("a member's caBundle, where %s", (_, holder, isChanged, caBundle) => {
  keepBundle(holder, { caBundle: "theirs" }, isChanged);
  expect(holder.caBundle).toBe(caBundle);
});

test("only the empty values of a Secret are the member's to fill", () => {
  const manifest = { data: { filled: "", unfilled: "", declared: "ours" } };
  secret.keepFilled(manifest, { data: { filled: "theirs", declared: "theirs" } }, false);
  expect(manifest.data).toEqual({ filled: "theirs", unfilled: "", declared: "ours" });
});

const holding = (type, rest = {}) => ({ conditions: [{ type, status: "True", ...rest }] });
const exited = [{ name: "run", state: { terminated: { exitCode: 3 } } }];

test.each([
  ["a new Job", job, undefined, undefined],
  ["a Job that tries again", job, { failed: 2, active: 1 }, undefined],
  ["a complete Job", job, holding("Complete"), { failure: undefined }],
  ["a failed Job", job, holding("Failed", { reason: "DeadlineExceeded" }), { failure: "DeadlineExceeded" }],
  ["a running Pod", pod, { phase: "Running" }, undefined],
  ["a Pod that succeeded", pod, { phase: "Succeeded" }, { failure: undefined }],
  ["a failed Pod", pod, { phase: "Failed", containerStatuses: exited }, { failure: "the container run exited with 3" }],
])("as a hook, the outcome of %s", (_, rules, status, outcome) => {
  expect(rules.hookOutcome(status)).toEqual(outcome);
});
