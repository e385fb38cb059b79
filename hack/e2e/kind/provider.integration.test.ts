// The real kind checks our arguments and configs, up to its first request that needs a Docker engine.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { ensurePrograms } from "../../bootstrap/programs.mjs";
import { CLUSTER_NAMES } from "../provider.ts";
import { clusterConfig, KIND_ARGS } from "./provider.ts";

/** kind asks about the engine, its containers and its images before it validates a config. The rest is refused. */
const DOCKER = `#!/bin/sh
case "$1" in
  -v) echo "Docker version 28" ;;
  info) echo '{"CgroupVersion":"2"}' ;;
  ps | inspect) ;;
  *) echo "no engine for docker $1 $2"; exit 1 ;;
esac
`;

const dir = mkdtempSync(join(tmpdir(), "towline-kind-test-"));
const kubeconfig = join(dir, "kubeconfig");
writeFileSync(join(dir, "docker"), DOCKER, { mode: 0o755 });
afterAll(() => rmSync(dir, { recursive: true }));

async function kind(args: string[], input?: string) {
  const programs = await ensurePrograms(["kind"]);
  const { status, stderr } = spawnSync(programs.kind, args, { input, env: { PATH: dir, HOME: dir }, encoding: "utf8" });
  return { status, stderr };
}

test.each(CLUSTER_NAMES)("kind accepts the config of %s, and goes on to make its network", async (name) => {
  const { stderr } = await kind(KIND_ARGS.create(kubeconfig), clusterConfig(name));
  expect(stderr).toContain(`Creating cluster "towline-e2e-${name}"`);
  expect(stderr).toContain("no engine for docker network");
});

test.each([
  ["podSubnet", "podsubnet", "field podsubnet not found"],
  ["10.244.0.0/16", "10.244.0.0", "invalid pod subnet"],
])("it would refuse a config in which %s became %s", async (right, wrong, message) => {
  const { stderr } = await kind(KIND_ARGS.create(kubeconfig), clusterConfig("east").replace(right, wrong));
  expect(stderr).toContain(message);
});

test("kind accepts the arguments that load an image and delete the clusters", async () => {
  expect((await kind(KIND_ARGS.load("east"))).stderr).toContain('image: "localhost/towline:e2e" not present locally');
  const { status, stderr } = await kind(KIND_ARGS.delete(kubeconfig));
  expect(stderr).toContain('Deleted clusters: ["towline-e2e-east" "towline-e2e-west"]');
  expect(status).toBe(0);
});
