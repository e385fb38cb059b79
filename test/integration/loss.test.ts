import { describe } from "vitest";
import { TestFleet } from "../support/test-fleet.ts";
import { dependencyTests } from "./loss/dependencies.ts";
import { holderTests } from "./loss/holders.ts";
import { holdTests } from "./loss/holds.ts";
import { moveTests, successionTests } from "./loss/moves.ts";
import { backlogTest, reachTests } from "./loss/reach.ts";
import { unjoinTests } from "./loss/unjoin.ts";

const fleet = new TestFleet({ members: 3 });

successionTests(fleet, () => describe("a Namespace or a CRD", () => holderTests(fleet)));
describe("a move", () => moveTests(fleet));
describe("a dependency", () => dependencyTests(fleet));
describe("a large withdrawal", () => holdTests(fleet));
describe("reach and bounds", () => reachTests(fleet));
describe("an unjoin", () => unjoinTests(fleet));
backlogTest(fleet);
