import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Random } from "../../../hack/simulation/random.ts";
import { onVirtualTime } from "../../../hack/simulation/virtual-time.ts";
import { ApiError } from "../../../kube/meta/errors.ts";
import { keyOf } from "../../../kube/meta/objects.ts";
import { aborted } from "../../../kube/meta/timing.ts";
import { Cache } from "../../../kube/runtime/cache.ts";
import { deployment, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { LOAD_TIMEOUT_MS } from "../../timings.ts";
import { runAutoscalingController } from "./controller.ts";

const PERIOD_MS = 15_000;
/** Long enough to hold a whole look, even one that waits for an agent. */
const STEP_MS = PERIOD_MS + LOAD_TIMEOUT_MS + 1_000;
const SILENCES = ["not Ready", "frozen", "too old", "without the metric", "without a number"];
const DEPLOYMENTS = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  plural: "deployments",
  namespaced: true,
  subresources: ["scale"],
};

class Autoscalers extends Cache {
  isFollowing = true;
  absorb(object) {
    this.commit([[keyOf(object.metadata), object]]);
  }
}

/** The real controller over a hub in memory. Each pod uses `world.usage` for a target of 100, and `b` may be silent. */
function fleet(placement, windowSeconds) {
  const world = { count: 12, usage: 100, silence: undefined, isDeleted: false, writes: [] };
  const web = () => deployment("shop", "web", world.count);
  const clusterAffinity = { clusterNames: ["a", "b"] };
  const hub = new MemoryHub(web(), policyFor(web(), { placement: { ...placement, clusterAffinity } })).settle();
  const autoscalers = new Autoscalers();
  autoscalers.absorb({
    metadata: { namespace: "shop", name: "web", uid: "1", generation: 1 },
    spec: {
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
      minReplicas: 2,
      maxReplicas: 40,
      metrics: [
        { type: "Resource", resource: { name: "cpu", target: { type: "AverageValue", averageValue: "100m" } } },
      ],
      behavior: { scaleDown: { stabilizationWindowSeconds: windowSeconds } },
    },
  });
  const catalog = Object.assign(hub, { autoscalers, autoscalersOf: () => autoscalers.list() });

  const askLoad = async (cluster, { identity }, signal) => {
    const silence = cluster === "b" && world.silence;
    if (silence === "frozen") await aborted(signal);
    if (silence === "frozen" || silence === "too old") throw new Error("no answer");
    const pods = hub.bindingOf(identity).spec.clusters.find(({ name }) => name === cluster).replicas ?? world.count;
    const problem = silence === "without the metric" ? "metrics.k8s.io is not served" : "";
    // Whatever a silent cluster is taken to say argues for fewer replicas.
    const value = silence === "without a number" ? Number.NaN : silence ? 0 : pods * world.usage;
    return { pods, readyPods: pods, readings: [{ problem, value, measured: { pods, requests: 0 } }] };
  };
  const writeStatus = async (_, { status }) => {
    if (world.isDeleted) throw new ApiError(404, {});
    return { ...autoscalers.get("shop/web"), status };
  };
  const writeCount = async ({ body: { spec } }) => {
    world.writes.push({ from: world.count, to: spec.replicas, atMs: Date.now() });
    world.count = spec.replicas;
    hub.apply(web()).settle();
  };
  const log = { debug: vi.fn(), warn: vi.fn() };
  /** Starts a leader, and returns what stops it. */
  const lead = () => {
    const stop = new AbortController();
    const ports = {
      client: { signal: stop.signal, get: async () => web(), replace: writeStatus, request: writeCount },
      caches: { waitForSync: async () => {} },
      discovery: { versionsOf: () => [DEPLOYMENTS] },
      events: { record: () => {} },
      interpreter: hub.interpreter,
      catalog,
      log,
    };
    const running = runAutoscalingController(ports, { autoscalerPeriodMs: PERIOD_MS, askLoad });
    return () => {
      stop.abort();
      return running;
    };
  };
  const silence = (how) => {
    world.silence = how;
    hub.cluster("b").status.conditions[0].status = how === "not Ready" ? "Unknown" : "True";
  };
  return { world, log, lead, silence };
}

// Node's own timeout signals do not follow virtual time.
beforeEach(() => {
  vi.spyOn(AbortSignal, "timeout").mockImplementation((ms) => {
    const late = new AbortController();
    setTimeout(() => late.abort(), ms);
    return late.signal;
  });
});
afterEach(() => void vi.restoreAllMocks());

test("neither a silent cluster nor a restart lowers the count, which still follows the load", async () => {
  const seen = { falls: 0, risesInSilence: 0 };
  for (let seed = 1; seed <= 20; seed++) {
    const random = new Random(seed);
    await onVirtualTime(random, async (advance) => {
      const windowMs = random.pick([0, 60_000, 120_000]);
      const { world, log, lead, silence } = fleet(random.pick([{}, { replicaScheduling: {} }]), windowMs / 1_000);
      const floors = [{ count: world.count, untilMs: Date.now() + windowMs }];
      let stop = lead();
      for (let step = 0; step < 30; step++) {
        if (random.chance(0.1)) {
          await stop();
          await advance(random.delayMs(600_000));
          floors.push({ count: world.count, untilMs: Date.now() + windowMs });
          stop = lead();
        }
        world.usage = random.pick([10, 10, 50, 50, 100, 200]);
        silence(random.chance(0.2) ? random.pick(SILENCES) : undefined);
        if (world.silence) floors.push({ count: world.count, untilMs: Date.now() + windowMs });
        await advance(STEP_MS);
        for (const { from, to, atMs } of world.writes.splice(0)) {
          const standing = floors.filter(({ untilMs }) => atMs < untilMs).map(({ count }) => count);
          const least = Math.max(world.silence ? from : 2, ...standing);
          expect(to, `seed ${seed}, step ${step}, b is ${world.silence ?? "heard"}`).toBeGreaterThanOrEqual(least);
          seen.falls += Number(to < from);
          seen.risesInSilence += Number(world.silence !== undefined);
        }
      }
      silence(undefined);
      world.usage = 0;
      await advance(windowMs + 2 * STEP_MS);
      await stop();
      expect(world.count, `seed ${seed}`).toBe(2);
      expect(log.warn).not.toHaveBeenCalled();
    });
  }
  expect(seen.falls).toBeGreaterThan(20);
  expect(seen.risesInSilence).toBeGreaterThan(5);
});

test("an autoscaler that is deleted during a look is no failure", () =>
  onVirtualTime(new Random(1), async (advance) => {
    const { world, log, lead } = fleet({}, 0);
    world.isDeleted = true;
    const stop = lead();
    await advance(1_000);
    await stop();
    expect(log.warn).not.toHaveBeenCalled();
  }));
