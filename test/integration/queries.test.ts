// The gRPC API and the command line, on one fleet.
import { describe } from "vitest";
import { TestFleet } from "../support/test-fleet.ts";
import { cli } from "./queries/cli.ts";
import { diff } from "./queries/diff.ts";
import { dryRuns } from "./queries/dry-run.ts";
import { grpc } from "./queries/grpc.ts";
import { health } from "./queries/health.ts";
import { logs } from "./queries/logs.ts";
import { monitoring } from "./queries/monitoring.ts";
import { promote } from "./queries/promote.ts";

const t = new TestFleet();

describe("grpc", () => grpc(t));
describe("diff", () => diff(t));
describe("logs", () => logs(t));
describe("dry runs", () => dryRuns(t));
describe("promote", () => promote(t));
describe("monitoring", () => monitoring(t));
describe("health", () => health(t));
describe("cli", () => cli(t));
