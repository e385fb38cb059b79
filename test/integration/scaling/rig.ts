import { runToEnd } from "../../support/programs.ts";
import { TestFleet } from "../../support/test-fleet.ts";

/** Two members with real controllers and a real scheduler. A case that changes nodes puts them back. */
export const t = new TestFleet({
  memberControllers: "all",
  hubFlags: ["--reconnect-grace", "1s", "--autoscaler-period", "500ms"],
});

/** Runs `towline` as the hub's admin. Resolves with `code`, `stdout` and `stderr`. */
export const towline = (...args: string[]) =>
  runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: t.hub.cluster.kubeconfig }, ...args);
