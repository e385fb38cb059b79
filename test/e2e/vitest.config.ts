import { defineConfig } from "vitest/config";
import { ROOT } from "../../hack/checkout.mjs";
import { GO_RUNTIME } from "../../vitest.config.ts";

export default defineConfig({
  test: {
    name: "e2e",
    root: ROOT,
    include: ["test/e2e/**/*.test.ts"],
    fileParallelism: false,
    // Each step builds on those before it, so after one failure the rest would only time out.
    bail: 1,
    env: GO_RUNTIME,
    testTimeout: 420_000,
    hookTimeout: 600_000,
    expect: { poll: { timeout: 90_000, interval: 400 } },
  },
});
