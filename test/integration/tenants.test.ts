// Several teams on one hub. Each case acts as a user who holds only the shipped roles.

import { describe } from "vitest";
import { bounds } from "./tenants/bounds.ts";
import { sight } from "./tenants/sight.ts";

describe("what a tenant sees", sight);
describe("what a Tenant bounds", bounds);
