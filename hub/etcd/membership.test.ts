import * as fc from "fast-check";
import { expect, test } from "vitest";
import { initialCluster, planMembership, type Seen } from "./membership.ts";

const STATES = ["leader", "follower", "leaderless", "foreign", "empty", "silent"] as const;
type State = (typeof STATES)[number];

const seen = (states: readonly State[]): Seen[] =>
  states.map((state, index) => ({
    name: `m${index}`,
    clientUrl: "",
    gateUrl: "",
    peerUrl: `url${index}`,
    isEmpty: state === "empty",
    status:
      state === "empty" || state === "silent"
        ? undefined
        : {
            clusterId: state === "foreign" ? "other" : "ours",
            revision: "1",
            hasLeader: state !== "leaderless",
            isLeader: state === "leader",
            isLearner: false,
            sizeBytes: 0,
            usedBytes: 0,
          },
  }));

/** "0 1?" is the voter 0 and the learner 1. */
const records = (text: string) =>
  text.split(" ").map(([id = "", mark]) => ({ ID: id, peerURLs: [`url${id}`], isLearner: mark === "?" }));

test.each<[State[], string | undefined, string]>([
  [["empty", "empty", "empty"], undefined, "found m0"],
  [["silent", "empty", "empty"], undefined, "wait"],
  [["empty", "silent", "empty"], undefined, "wait"],
  [["empty", "leaderless", "empty"], undefined, "wait"],
  [["leader", "empty", "empty"], "L", "readdress m0"],
  [["leader", "empty", "empty"], "0", "join m1"],
  [["leader", "silent", "empty"], "0 1?", "promote m1"],
  [["leader", "empty", "empty"], "0 1?", "remove m1"],
  [["leader", "follower", "empty"], "0 1", "join m2"],
  [["empty", "leader", "follower"], "0 1 2", "remove m0"],
  [["empty", "leader", "follower"], "1 2", "join m0"],
  [["silent", "leader", "follower"], "0 1 2", "wait"],
  [["foreign", "leader", "empty"], "0 1 2", "wait"],
  [["follower", "leader", "follower"], "0 1 2", "none"],
  [["leader"], "L", "none"],
])("members that are %j, with %s on record: %s", (states, listed, expected) => {
  const step = planMembership({
    members: seen(states),
    isFirstSingle: false,
    listed: listed ? records(listed) : undefined,
  });

  expect("member" in step ? `${step.action} ${step.member.name}` : step.action).toBe(expected);
});

test("the pod of the single layout is replaced before anyone joins it", () => {
  const survey = { members: seen(["leader", "empty", "silent"]), isFirstSingle: true, listed: records("0") };

  expect(planMembership(survey)).toMatchObject({ action: "replace-pod", member: { name: "m0" } });
});

test("nothing is founded beside, and nothing is taken from, a member that may have data", () => {
  const states = fc.array(fc.constantFrom(...STATES), { minLength: 3, maxLength: 3 });
  const listed = fc.option(fc.constantFrom("L", "0", "0 1?", "0 1", "0 1 2?", "0 1 2", "1 2").map(records), {
    nil: undefined,
  });
  fc.assert(
    fc.property(states, listed, fc.boolean(), (states, listed, isFirstSingle) => {
      const step = planMembership({ members: seen(states), isFirstSingle, listed });
      if (step.action === "found") expect(states).toEqual(["empty", "empty", "empty"]);
      if (step.action === "remove" || step.action === "join") expect(step.member).toMatchObject({ isEmpty: true });
      if (step.action === "promote") expect(step.member).toMatchObject({ isEmpty: false });
    }),
    { seed: 1, numRuns: 2_000 },
  );
});

test("a member that joins is told of exactly those on record", () => {
  expect(initialCluster(seen(["leader", "empty", "empty"]), records("0 1?"))).toBe("m0=url0,m1=url1");
});
