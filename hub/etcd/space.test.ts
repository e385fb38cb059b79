import { expect, test } from "vitest";
import type { Seen } from "./membership.ts";
import { hasRoom, planDefragmentation } from "./space.ts";

const QUOTA = 100;
type Sizes = ([size: number, used: number] | undefined)[];

/** The first leads. One without sizes does not answer. */
const seen = (sizes: Sizes): Seen[] =>
  sizes.map((each, index) => ({
    ...{ name: String(index), clientUrl: "", peerUrl: "", gateUrl: "", isEmpty: false },
    status: each && {
      ...{ clusterId: "1", revision: "1", hasLeader: true, isLeader: index === 0, isLearner: false },
      sizeBytes: each[0],
      usedBytes: each[1],
    },
  }));

test.each<[string, Sizes, boolean, string]>([
  ["leaves a small file alone", [[4, 1]], false, ""],
  ["leaves a file that is mostly used", [[50, 30]], false, ""],
  ["takes a file that is half free", [[50, 25]], false, "0"],
  ["takes a smaller gain near the quota", [[75, 68]], false, "0"],
  [
    "takes the leader last",
    [
      [50, 5],
      [50, 5],
      [50, 5],
    ],
    false,
    "120",
  ],
  ["waits while a member is away", [[50, 5], [50, 5], undefined], false, ""],
  ["does not wait when etcd is full", [[101, 5], [101, 5], undefined], true, "10"],
  ["takes a small gain that lets a full etcd write", [[96, 93]], true, "0"],
  ["does not stall a full etcd for nothing", [[101, 99]], true, ""],
])("defragmentation %s", (_name, sizes, isFull, order) => {
  const due = planDefragmentation(seen(sizes), QUOTA, isFull);

  expect(due.map(({ name }) => name).join("")).toBe(order);
});

test.each<[Sizes, boolean]>([
  [[[90, 90], undefined], true],
  [
    [
      [10, 10],
      [96, 10],
    ],
    false,
  ],
  [[undefined], false],
])("room with %j is %s", (sizes, expected) => {
  expect(hasRoom(seen(sizes), QUOTA)).toBe(expected);
});
