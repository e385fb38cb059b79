import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const INTEGRATION = ["test/integration/**/*.test.ts", "hack/**/*.integration.test.ts"];
/** They start in this order. Keep the long ones first, so that the run does not end with one of them alone. */
const SLOW = [
  "loss",
  "restore",
  "queries",
  "backup",
  "clusters",
  "agent",
  "proxy",
  "services",
  "kinds",
  "look",
  "bundle-cli",
  "package",
  "links",
  "rollout",
  "content",
  "tenants",
  "replicas",
  "interpreters",
  "scaling",
  "clusterset",
  "bundle-apply",
  "bundle-plans",
  "etcd",
  "causes",
  "doctor",
  "staging",
  "upgrade",
  "charts-running",
  "reach",
  "tutorial",
  "corporate",
  "handover",
].map((name) => `test/integration/${name}.test.ts`);
const BROWSER = "test/browser/**/*.test.ts";
/** Trades memory for CPU in the API servers, which are most of what these tests cost. */
export const GO_RUNTIME = { GOGC: "400", GOMEMLIMIT: "1GiB" };
const ON_REAL_SERVERS = {
  globalSetup: "hack/integration-setup.ts",
  // After the unit tests, which would otherwise share the cores with starting API servers.
  sequence: { groupOrder: 1 },
  env: GO_RUNTIME,
  testTimeout: 120_000,
  hookTimeout: 240_000,
  expect: { poll: { timeout: 30_000, interval: 100 } },
};

/** Without earlier results vitest starts the largest files first, but a file that only lists its parts is small and long. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => SLOW.findIndex((path) => moduleId.endsWith(`/${path}`));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    // Each integration file runs API servers of its own.
    maxWorkers: 2,
    sequence: { sequencer: LongestFirst },
    projects: [
      {
        test: {
          name: "unit",
          include: ["**/*.test.ts"],
          exclude: [...INTEGRATION, BROWSER, "test/e2e/**", "**/node_modules/**"],
          testTimeout: 20_000,
          expect: { poll: { timeout: 10_000 } },
        },
      },
      { test: { name: "integration", include: INTEGRATION, exclude: SLOW, ...ON_REAL_SERVERS } },
      { test: { name: "slow", include: SLOW, ...ON_REAL_SERVERS } },
      { test: { name: "browser", include: [BROWSER], ...ON_REAL_SERVERS, hookTimeout: 400_000 } },
    ],
  },
});
