import { expect, test } from "vitest";
import { chooseVersion } from "./versions.ts";

test.each([
  ["nobody who has an opinion", [], undefined],
  ["one user that has yet to arrive", [{ version: "v2" }], "v2"],
  ["the first user to arrive", [{ version: "v2" }, { version: "v3" }], "v3"],
  ["a user that waits for approval", [{ version: "v2", awaitsApproval: true }, { version: "v3" }], "v2"],
  ["a later approval of a user that has it", [{ version: "v3", awaitsApproval: true }, { version: "v2" }], "v3"],
  [
    "a rollback",
    [{ version: "v1", isRolledBack: true }, { version: "v2", awaitsApproval: true }, { version: "v3" }],
    "v1",
  ],
])("a shared ConfigMap's version is decided by %s", (_, votes, expected) => {
  expect(chooseVersion(votes, ["v3", "v2", "v1"])).toBe(expected);
});
