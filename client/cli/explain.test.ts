import { expect, test } from "vitest";
import { describeExplanation } from "./explain.ts";
import { PLAIN } from "./text.ts";

const named = (kind: string, name: string) => ({ apiVersion: "v1", kind, namespace: "shop", name });
const bare = {
  ref: named("Deployment", "web"),
  policies: [],
  clusters: [],
  blockers: [],
  requiredBy: [],
  pending: false,
  leaving: [],
  warnings: [],
  judgedBy: [],
  scaledBy: [],
  shared: [],
};

test("what was chosen comes first, with its reason and overrides", () => {
  const policies = [{ policy: named("PropagationPolicy", "p"), chosen: true, why: "selects it by name" }];
  const clusters = [
    { cluster: "north", chosen: false, why: "it is tainted", variables: [], overrides: [] },
    {
      cluster: "west",
      chosen: true,
      why: "it fits",
      replicas: 1,
      variables: [],
      overrides: [named("OverridePolicy", "o")],
    },
  ];
  expect(describeExplanation({ ...bare, policies, clusters }, PLAIN)).toEqual([
    "Deployment shop/web",
    "",
    "Policies",
    "  ✓ PropagationPolicy shop/p  selects it by name",
    "",
    "Clusters",
    "  ✓ west   1 replica: it fits",
    "           overridden by OverridePolicy shop/o",
    "  ✗ north  it is tainted",
    "",
    "Nothing blocks it.",
  ]);
});

test("a rollout shows each cluster's stage and revision", () => {
  const clusters = [
    { cluster: "west", chosen: true, why: "it fits", variables: [], overrides: [], stage: "canary", revision: 2 },
  ];
  const rollout = { policy: "careful", phase: "Soaking", revision: 2 };
  expect(describeExplanation({ ...bare, clusters, rollout }, PLAIN)).toEqual(
    expect.arrayContaining(["  RolloutPolicy careful: Soaking, revision 2", "          stage canary, revision 2"]),
  );
});

test.each([
  [{ blockers: ["No policy selects it."] }, "Blocked by\n  No policy selects it."],
  [{ pending: true }, "Blocked by\n  The hub has yet to act"],
  [{ requiredBy: ["shop/api-deployment"] }, "Required by\n  shop/api-deployment"],
])("%j is shown", (more, text) => {
  expect(describeExplanation({ ...bare, ...more }, PLAIN).join("\n")).toContain(text);
});

test("hostile names and reasons stay text", () => {
  const why = "\u001b[2J\n";
  const ref = named(why, why);
  const clusters = [{ cluster: why, chosen: true, why, variables: [], overrides: [ref] }];
  const answer = {
    ref,
    policies: [{ policy: ref, chosen: false, why }],
    clusters,
    blockers: [why],
    requiredBy: [why],
    judgedBy: [why],
    scaledBy: [why],
    shared: [why],
    pending: true,
    leaving: [{ cluster: why, message: why, waitsUntil: why }],
    warnings: [why],
  };
  expect(describeExplanation(answer, PLAIN).join("")).not.toMatch(/\p{Cc}/u);
});
