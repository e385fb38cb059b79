// Several teams on one hub. Each case acts as a user who holds only the shipped roles.
import { describe } from "vitest";
import { sight } from "./tenants/sight.ts";

describe("what a tenant sees", sight);
