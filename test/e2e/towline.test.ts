// One fleet's life, from `helm install` to unjoining. The steps run in order, on the same two clusters.
import { describe } from "vitest";
import { backups } from "./steps/backups.ts";
import { bundles } from "./steps/bundles.ts";
import { controlPlane } from "./steps/control-plane.ts";
import { doctor } from "./steps/doctor.ts";
import { hostMode } from "./steps/host-mode.ts";
import { install } from "./steps/install.ts";
import { leave } from "./steps/leave.ts";
import { logs } from "./steps/logs.ts";
import { onCall } from "./steps/on-call.ts";
import { restarts } from "./steps/restarts.ts";
import { rollouts } from "./steps/rollouts.ts";
import { services } from "./steps/services.ts";
import { storage } from "./steps/storage.ts";
import { workloads } from "./steps/workloads.ts";
import { useStage } from "./support/stage.ts";

useStage();

describe("installing", install);

// Add steps here. The hub runs in east, and east and west are its Ready members. Leave them so.
describe("a joined fleet", () => {
  describe("doctor", doctor);
  describe("workloads", workloads);
  describe("logs", logs);
  describe("on call", onCall);
  describe("rollouts", rollouts);
  describe("services", services);
  describe("bundles", bundles);
  describe("storage", storage);
  describe("restarts", restarts);
  describe("backups", backups);
  describe("the control plane", controlPlane);
});

describe("leaving", leave);
describe("host mode", hostMode);
