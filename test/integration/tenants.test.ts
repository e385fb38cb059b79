// Several teams on one hub. Each case acts as a user who holds only the shipped roles.

import { describe } from "vitest";
import { account } from "./tenants/account.ts";
import { bounds } from "./tenants/bounds.ts";
import { lastWord } from "./tenants/last-word.ts";
import { quota } from "./tenants/quota.ts";
import { sight } from "./tenants/sight.ts";

describe("what a tenant sees", sight);
describe("what a Tenant bounds", bounds);
describe("the platform's last word", lastWord);
describe("a quota", quota);
describe("a Tenant's ServiceAccount", account);
