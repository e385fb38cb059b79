import { defineConfig } from "vitest/config";

const INTEGRATION = ["test/integration/**/*.test.ts", "hack/**/*.integration.test.ts"];
const SLOW = [
  "agent",
  "backup",
  "bundle-apply",
  "bundle-cli",
  "bundle-plans",
  "causes",
  "charts-running",
  "clusters",
  "content",
  "corporate",
  "doctor",
  "etcd",
  "interpreters",
  "links",
  "look",
  "loss",
  "package",
  "proxy",
  "queries",
  "reach",
  "replicas",
  "restore",
  "scaling",
  "staging",
  "tenants",
  "tutorial",
  "upgrade",
].map((name) => `test/integration/${name}.test.ts`);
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

export default defineConfig({
  test: {
    // Each integration file runs API servers of its own.
    maxWorkers: 2,
    projects: [
      {
        test: {
          name: "unit",
          include: ["**/*.test.ts"],
          exclude: [...INTEGRATION, "test/e2e/**", "**/node_modules/**"],
          testTimeout: 20_000,
        },
      },
      { test: { name: "integration", include: INTEGRATION, exclude: SLOW, ...ON_REAL_SERVERS } },
      { test: { name: "slow", include: SLOW, ...ON_REAL_SERVERS } },
    ],
  },
});
