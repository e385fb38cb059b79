import { expect, test } from "vitest";
import { ApiError } from "../../../kube/meta/errors.ts";
import { fireOnce } from "./fire.ts";

/** A target of two replicas, and a rule for five. Each of `faults` spoils one write. */
function world(...faults: ("before" | "after" | "conflict")[]) {
  const state = { replicas: 2, generation: 1, writes: 0, claim: undefined };
  const edit = (replicas: number) => Object.assign(state, { replicas, generation: state.generation + 1 });
  const write = async ({ replicas }) => {
    const fault = faults.shift();
    if (fault === "before") throw new Error("crash");
    if (fault === "conflict") throw edit(3) && new ApiError(409, {});
    edit(replicas).writes++;
    if (fault === "after") throw new Error("crash");
  };
  const ports = {
    read: async () => ({ version: `uid/${state.generation}`, counts: { replicas: state.replicas }, write }),
    claim: async (claim) => void Object.assign(state, { claim }),
  };
  return { state, edit, ports, fire: (time = "monday") => fireOnce(ports, { replicas: 5 }, time, state.claim) };
}

test.each(["before", "after"] as const)("a crash %s the write leaves one write in all", async (fault) => {
  const { state, fire } = world(fault);
  await expect(fire()).rejects.toThrow("crash");
  await fire();
  expect(state).toMatchObject({ replicas: 5, writes: 1 });
});

test("an edit between two leaders stands, even one back to the old count, until the next firing", async () => {
  const { state, edit, fire } = world("after");
  await expect(fire()).rejects.toThrow("crash");
  edit(2);
  await expect(fire()).rejects.toThrow("that edit stands");
  expect(state.replicas).toBe(2);
  await fire("tuesday");
  expect(state.replicas).toBe(5);
});

test("a write that lost a race is made again", async () => {
  const { state, fire } = world("conflict");
  await fire();
  expect(state).toMatchObject({ replicas: 5, writes: 1, claim: { targetVersion: "uid/2" } });
});

test("a leader whose claim is refused writes nothing", async () => {
  const { state, ports, fire } = world();
  ports.claim = () => Promise.reject(new ApiError(409, {}));
  await expect(fire()).rejects.toBeInstanceOf(ApiError);
  expect(state.writes).toBe(0);
});
