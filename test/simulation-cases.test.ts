import { expect, test } from "vitest";
import { clientOver, serve } from "../hack/simulation/memory/api.ts";
import { memoryMember, startAgent } from "../hack/simulation/memory/member.ts";
import { targetOf } from "../hack/simulation/memory/objects.ts";
import { Random } from "../hack/simulation/random.ts";
import { onVirtualTime } from "../hack/simulation/virtual-time.ts";
import { manifestFor, stampOf } from "../hack/simulation/workloads.ts";
import { Annotation, Label } from "../kube/api/keys.ts";
import { createLogger } from "../kube/program/log.ts";

/** Interleavings that few seeds reach, each forced step by step. */

const MAP = manifestFor("map1", 1);

function order(name, generation, manifests) {
  const flags = { overwrite: false, deleting: false, unjoining: false };
  const specJson = JSON.stringify({ workload: { manifests } });
  return { name, uid: `uid-${name}`, generation, hash: `${name}.${generation}`, specJson, ...flags };
}

/** Runs an agent. Each of its requests first waits for `gate.before`. */
function withAgent(run) {
  return onVirtualTime(new Random(1), async (advance) => {
    const objects = memoryMember("east");
    const life = new AbortController();
    const gate = { before: async (_request) => {} };
    const send = async (request, signal) => {
      await gate.before(request);
      return serve(objects, "towline-agent", request, signal);
    };
    const { member } = await startAgent(clientOver(send, life.signal), "east", createLogger("silent"));
    try {
      const live = () => objects.get(targetOf(MAP))?.metadata;
      const editByHand = (metadata) => objects.patch(targetOf(MAP), { metadata }, "kubectl-edit");
      await run({ store: member.store, live, editByHand, gate, advance });
    } finally {
      life.abort();
    }
  });
}

test("an object is handed to another Work only once that Work's claim would outlast a crash", () =>
  withAgent(async ({ store, live, gate, advance }) => {
    store.accept(order("from", 1, [MAP]));
    await advance(1_000);
    const { uid } = live();

    // The heir's order arrives during the write that records the withdrawal, and the next write stalls.
    const stalled = Promise.withResolvers();
    gate.before = async ({ path }) => {
      if (!path.includes("/secrets")) return;
      if (store.get("to")) await stalled.promise;
      else store.accept(order("to", 1, [MAP]));
    };
    store.accept(order("from", 2, []));
    await advance(1_000);
    expect(live().annotations[Annotation.workName]).toBe("from");

    stalled.resolve();
    await advance(1_000);
    expect(live()).toMatchObject({ uid, annotations: { [Annotation.workName]: "to" } });
  }));

test("a paused object that has lost its label is still followed after it is handed over", () =>
  withAgent(async ({ store, live, editByHand, advance }) => {
    store.accept(order("from", 1, [MAP]));
    await advance(1_000);
    editByHand({ labels: { [Label.managed]: null }, annotations: { [Annotation.pauseRepair]: "true" } });
    store.accept(order("to", 1, [manifestFor("map1", 2)]));
    await advance(1_000);
    store.accept(order("from", 2, []));
    await advance(1_000);
    expect(stampOf({ metadata: live() })).toBe(1);

    editByHand({ annotations: { [Annotation.pauseRepair]: null } });
    await advance(15_000);
    expect(stampOf({ metadata: live() })).toBe(2);
  }));
