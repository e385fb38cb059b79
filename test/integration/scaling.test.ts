// Placement that fits, and replicas that follow the load, on members with a real scheduler.

import { describe } from "vitest";
import { autoscaler } from "./scaling/autoscaler.ts";
import { cron } from "./scaling/cron.ts";
import { fit } from "./scaling/fit.ts";
import { moves } from "./scaling/moves.ts";
import { policy } from "./scaling/policy.ts";

describe("what fits", fit);
describe("a FederatedHPA", autoscaler);
describe("a CronFederatedHPA", cron);
describe("moves", moves);
describe("affinity, overflow and priority", policy);
