import { expect, test } from "vitest";
import { stamped } from "../hack/simulation/manifests.ts";
import { targetOf } from "../hack/simulation/memory/objects.ts";
import { prune } from "../hack/simulation/planner/commands.ts";
import { find } from "../hack/simulation/planner/members.ts";
import { randomPolicy } from "../hack/simulation/planner/policies.ts";
import { kindOf, NAMESPACE } from "../hack/simulation/planner/templates.ts";
import { World } from "../hack/simulation/planner/world.ts";
import { Random } from "../hack/simulation/random.ts";
import { onVirtualTime } from "../hack/simulation/virtual-time.ts";

/** What few seeds of the planner's scenario reach, each forced step by step. */

const mounting = (name) => ({ template: { spec: { volumes: [{ name: "conf", configMap: { name } }] } } });

/** Runs a fleet whose member `east` has app1, which mounts conf1. `settle` gives each step time to take effect. */
function withFleet(run) {
  const random = new Random(1);
  return onVirtualTime(random, async (advance) => {
    const world = new World(random);
    const hub = world.hubObjects;
    const create = (apiVersion, name, rest) => {
      const metadata = { namespace: name === NAMESPACE ? undefined : NAMESPACE, name, annotations: stamped(0) };
      hub.create({ apiVersion, kind: kindOf(name), metadata, ...rest }, "kubectl");
    };
    for (const name of [NAMESPACE, "conf1", "conf2"]) create("v1", name);
    create("apps/v1", "app1", { spec: { replicas: 1, ...mounting("conf1") } });
    const policy = randomPolicy(world, "fallback");
    const terms = { propagateDeps: true, placement: { clusterAffinity: { clusterNames: ["east"] } } };
    hub.create({ ...policy, spec: { ...policy.spec, ...terms } }, "kubectl");
    const settle = () => advance(30_000);
    const inEast = () => ["app1", "conf1", "conf2"].filter((name) => find(world.members[0].objects, name));
    try {
      await settle();
      expect(inEast()).toEqual(["app1", "conf1"]);
      await run({ world, hub, settle, inEast });
    } finally {
      for (const each of [world.hub, ...world.members.map(({ agent }) => agent)]) each.stop();
      await advance(0);
    }
  });
}

test("a dependency leaves once its user's Work has been made again without it", () =>
  withFleet(async ({ world, hub, settle, inEast }) => {
    const { agent } = world.members[0];
    agent.freeze();
    hub.delete(targetOf(hub.list("Work").find(({ metadata }) => metadata.name.startsWith("app1"))), "kubectl");
    hub.patch(targetOf(find(hub, "app1")), { spec: mounting("conf2") }, "kubectl");
    await settle();
    agent.thaw();
    await settle();
    expect(inEast()).toEqual(["app1", "conf2"]);
  }));

test("a deleted dependency whose user is then orphaned stays until it is pruned", () =>
  withFleet(async ({ world, hub, settle, inEast }) => {
    hub.delete(targetOf(find(hub, "conf1")), "kubectl");
    await settle();
    hub.delete(targetOf(find(hub, "app1")), "kubectl", { propagationPolicy: "Orphan" });
    await settle();
    expect(inEast()).toEqual(["app1", "conf1"]);
    prune(world);
    await settle();
    expect(inEast()).toEqual(["app1"]);
  }));
