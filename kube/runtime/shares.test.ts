import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { Shares } from "./shares.ts";

test("a group waits for its own tasks alone, also for one that fails", async () => {
  const [shares, started, first] = [new Shares(2), [], Promise.withResolvers()];
  for (const name of ["a1", "a2", "a3", "a4", "b1"]) {
    const task = () => started.push(name) && (name === "a1" ? first.promise : new Promise(() => {}));
    shares.run(name[0], task).catch(() => {});
  }
  await settle();
  expect(started).toEqual(["a1", "a2", "b1"]);
  first.reject(new Error("refused"));
  await settle();
  expect(started).toEqual(["a1", "a2", "b1", "a3"]);
});
