import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, onTestFinished, test } from "vitest";
import { stopFleet } from "./down.ts";
import type { FleetProcess } from "./process.ts";
import { Supervisor } from "./supervisor.ts";

let dir: string;
const idle = (...args) => [process.execPath, "-e", "setInterval(() => {}, 1000)", ...args];
const openIdle = () =>
  Supervisor.open({ dir }, async (supervisor) => {
    onTestFinished(() => supervisor.stop());
    return supervisor.define({ name: "idle", command: idle(join(dir, "state")) }).start();
  });

async function startByHand([file, ...args]) {
  const child = spawn(file, args);
  onTestFinished(() => child.kill());
  await once(child, "spawn");
  return child;
}

beforeEach(() => {
  dir = realpathSync(mkdtempSync(join(tmpdir(), "towline-supervisor-")));
});
afterEach(async () => {
  await stopFleet(dir);
  rmSync(dir, { recursive: true });
});

test("down ends what pids.json names now, but not a pid that belongs to something else", async () => {
  await openIdle();
  const restarted = await startByHand(idle("towline-hub.js", join(dir, "hub.kubeconfig")));
  const otherFleet = await startByHand(idle("towline-agent.js", `${dir}2/member1.kubeconfig`));
  const reader = await startByHand(idle(join(dir, "logs/hub.log")));
  const pids = { hub: [restarted.pid], agents: { member1: otherFleet.pid, member2: reader.pid } };
  writeFileSync(join(dir, "pids.json"), JSON.stringify(pids));

  expect(await stopFleet(dir)).toBe(2);
  await expect.poll(() => restarted.signalCode).toBe("SIGKILL");
  expect([otherFleet.signalCode, reader.signalCode]).toEqual([null, null]);
  expect(await stopFleet(dir)).toBe(0);
});

test("of two starts in one directory, one is refused and the other keeps running", async () => {
  const results = await Promise.allSettled([openIdle(), openIdle()]);

  expect(results.find(({ reason }) => reason).reason.message).toContain(`a fleet is already running in ${dir}`);
  expect(results.find(({ value }) => value).value.running).toBe(true);
});

test("refuses to overwrite files that no fleet wrote", async () => {
  writeFileSync(join(dir, "hub.kubeconfig"), "mine");

  await expect(openIdle()).rejects.toThrow("is not a fleet's directory but holds hub.kubeconfig");
  expect(readFileSync(join(dir, "hub.kubeconfig"), "utf8")).toBe("mine");
});

test("a failed start shows the log of the process that ended, and stops the others", async () => {
  let survivor: FleetProcess;
  const start = Supervisor.open({ dir }, async (supervisor) => {
    survivor = await supervisor.define({ name: "idle", command: idle(join(dir, "state")) }).start();
    const command = [process.execPath, "-e", "console.log('no such flag'); process.exit(3)"];
    const failing = await supervisor.define({ name: "failing", command }).start();
    await supervisor.waitFor("ever", [failing], async () => false);
  });

  await expect(start).rejects.toThrow(/^failing exited with status 3\n.*failing\.log\nno such flag$/);
  await expect.poll(() => survivor.running).toBe(false);
});
