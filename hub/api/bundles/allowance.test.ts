import { expect, test } from "vitest";
import { Annotation } from "../../../kube/api/keys.ts";
import { MAX_UNDER_WAY, MAX_UNNAMED, requireRoom, UploadsUnderWay } from "./allowance.ts";

const NOW_MS = 3_600_000;
const [LONG_AGO, JUST_NOW] = [0, NOW_MS].map((ms) => new Date(ms).toISOString());
const full = (annotations, owner = "Bundle.towline.dev/shop/web") => [
  { metadata: { annotations }, owner, bytes: MAX_UNNAMED.bytes },
];

test.each([
  ["content in use", full({ [Annotation.storedAt]: LONG_AGO }), [1], true],
  ["new content", full({ [Annotation.storedAt]: JUST_NOW }), [1], false],
  ["unused content", full({ [Annotation.unusedSince]: LONG_AGO }), [1], false],
  ["unused content, for an upload that adds nothing", full({ [Annotation.unusedSince]: LONG_AGO }), [], true],
  [
    "another's unused content",
    full({ [Annotation.unusedSince]: LONG_AGO }, "ClusterBundle.towline.dev/shop"),
    [1],
    true,
  ],
  ["nothing, for too many Secrets", [], Array(MAX_UNNAMED.secrets + 1).fill(1), false],
])("room beside %s", (_, stored, added, hasRoom) => {
  const check = expect(() => requireRoom(stored, "shop", added, NOW_MS));
  if (hasRoom) check.not.toThrow();
  else check.toThrow(/namespace "shop" may take at most/);
});

test("one user's uploads leave room for another's, and give theirs back", async () => {
  const uploads = new UploadsUnderWay();
  const large = async (count) => count(MAX_UNDER_WAY.bytesOfUser * 0.6);
  await uploads.run("ann", async (count) => {
    await large(count);
    await expect(uploads.run("ann", large)).rejects.toThrow(/uploads under way/);
    await uploads.run("ben", large);
  });
  await uploads.run("ann", large);
});
