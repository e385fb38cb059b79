import { expect, test } from "vitest";
import { withRoom } from "./room.ts";

const ROOM = "it has room for 2 more replicas (cpu ran out)";

test.each([
  ["it fits the placement", `it fits the placement; ${ROOM}`],
  [ROOM, ROOM],
  ["it has room for 2", ROOM],
  ["it has room for 2 (group main)", `${ROOM} (group main)`],
  ["it has room for 25", `it has room for 25; ${ROOM}`],
])("the verdict '%s' gets the count once", (why, expected) => {
  const read = new Map([["a", { fits: 2, ranOut: "cpu ran out", unit: { isWhole: false } }]]);
  expect(withRoom([{ cluster: "a", why }], { read })).toEqual([{ cluster: "a", why: expected }]);
});
