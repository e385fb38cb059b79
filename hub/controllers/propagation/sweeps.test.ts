import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { Controller } from "../../../kube/runtime/controller.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { clusterChange } from "../../plan/cluster-change.ts";
import { Sweeps } from "./sweeps.ts";

const log = pino({ level: "silent" });
const none = { list: () => [], find: () => [], entries: () => [] };

test.each<[string, (sweeps: Sweeps) => void]>([
  ["the `edit` role changes", (sweeps) => sweeps.request("placed")],
  ["a cluster joins", (sweeps) => sweeps.clusterChanged(clusterChange(cluster("d"), undefined))],
  ["a cluster gains room", (sweeps) => sweeps.request("unscheduled")],
  ["a cluster fails", (sweeps) => sweeps.request("health")],
  ["its namespace gets a quota", (sweeps) => sweeps.placed("shop")],
])("a template whose first binding is still being written is planned again when %s", async (_, change) => {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const bindingWritten = Promise.withResolvers<void>();
  const planned: string[] = [];
  const reconcile = (identity: string) => {
    planned.push(identity);
    return bindingWritten.promise;
  };
  const queue = new Controller({ name: "propagation", workers: 1, log, reconcile });
  const catalog = { bindings: none, propagationPolicies: none, multiClusterServices: none };
  const hub = { log, client: stop, catalog, templates: { ...none, watch() {} }, works: none, outcomes: none };
  const sweeps = new Sweeps({ ...hub, discovery: { served: new Map() } } as never, { queue, followsHealth: new Set() });
  void queue.run(stop.signal);
  void sweeps.run();
  queue.add("Widget.example.test/shop/one");
  await expect.poll(() => planned).toHaveLength(1);

  vi.useFakeTimers();
  change(sweeps);
  await vi.runAllTimersAsync();
  vi.useRealTimers();
  bindingWritten.resolve();

  await expect.poll(() => planned).toHaveLength(2);
});
