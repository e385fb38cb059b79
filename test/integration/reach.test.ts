import { describe } from "vitest";
import { foos } from "./reach/foos.ts";
import { hubProtection } from "./reach/hub-protection.ts";
import { neverPropagated } from "./reach/never-propagated.ts";
import { wildcards } from "./reach/wildcards.ts";

describe("the hub's protection from its templates", hubProtection);
describe("what is never propagated", neverPropagated);
describe("wildcard selectors", wildcards);
describe("a Foo's health, status and diff", foos);
