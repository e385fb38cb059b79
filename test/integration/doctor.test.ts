// `towline doctor`, `towline-agent --check`, and an agent's replica with wrong settings. The cases run in order.
import { spawnSync } from "node:child_process";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import type { AgentProcess, JoinToken } from "../../hack/fleet/fleet.ts";
import { reserveAddress } from "../../hack/fleet/ports.ts";
import type { Finding } from "../../kube/program/findings.ts";
import { ChartHost } from "../support/chart-host.ts";
import { render } from "../support/charts.ts";
import { configMap, work } from "../support/manifests.ts";
import { runToEnd } from "../support/programs.ts";
import { TestFleet } from "../support/test-fleet.ts";

const IMAGE = "example.test:5000/towline:dev";
const t = new TestFleet({
  members: 1,
  memberControllers: "none",
  hubFlags: [`--image=${IMAGE}`],
  agentFlags: ["--lease-duration=3s"],
});
const WRONG_FINGERPRINT = `sha256:${"ab".repeat(32)}`;
const CREDENTIALS = "towline-agent/towline-agent-credentials";
let unused: JoinToken;
let first: AgentProcess;

beforeAll(async () => {
  unused = await t.fleet.createToken("member1");
  first = t.fleet.agents.get("member1") as AgentProcess;
});

/** Its exit code, and all but the warning that a fleet on loopback always gets. */
async function doctor(flags: Record<string, string> = {}) {
  const { programs, hub } = t.fleet.plane;
  const { code, stdout } = await runToEnd(
    programs,
    "towline",
    { kubeconfig: hub.kubeconfig, ...flags },
    "doctor",
    "-ojson",
  );
  const findings: Finding[] = JSON.parse(stdout).findings;
  return {
    code,
    faults: findings.filter(({ level, reason }) => level !== "ok" && reason !== "LocalAddress"),
    findings,
  };
}

function check(flags: Record<string, string> = {}) {
  const { kubeconfig } = t.member(1).cluster;
  const settings = { kubeconfig, hub: unused.address, "ca-fingerprint": unused.caFingerprint, cluster: "member1" };
  return runToEnd(t.fleet.plane.programs, "towline-agent", { ...settings, ...flags }, "--check");
}

async function startReplica(changes: Partial<JoinToken>, flags: string[] = []) {
  const agent = await t.fleet.startAgent(t.member(1).cluster, { token: { ...unused, ...changes }, wait: false, flags });
  onTestFinished(() => agent.kill("SIGKILL"));
  return agent;
}

const readyz = ({ probeUrl }: AgentProcess) => fetch(`${probeUrl}/readyz`).then((answer) => answer.text(), String);
const lease = async () => (await t.member(1).get("Lease", "towline-agent/towline-agent")).spec;
const leader = async () => (await lease()).holderIdentity;

test("a sound fleet passes both checks, which change nothing", async () => {
  await t.hub.until("Namespace", "karmada-es-member1");
  await t.hub.create(work("member1", "kept", [configMap("default", "kept")]));
  await t.hub.untilCondition("Work", "karmada-es-member1/kept", { type: "Applied", status: "True" });
  const state = () => Promise.all([t.hub.get("Cluster", "member1"), t.member(1).get("Secret", CREDENTIALS)]);
  const [{ spec, status }, credentials] = await state();

  const { code, faults, findings } = await doctor();
  const fromMember = await check({ token: unused.token });

  expect({ code, faults }).toEqual({ code: 0, faults: [] });
  expect(findings.find(({ check }) => check === "rights")?.message).toBe("Nothing is missing for 1 agent.");
  expect(fromMember).toMatchObject({ code: 0, stdout: expect.stringContaining("accepts the certificate") });
  expect(await state()).toMatchObject([{ spec, status: { connection: status.connection } }, credentials]);
});

test("the printed command gives the agent the hub's image", async () => {
  const invitation = await t.fleet.towline(["token", "create", "--cluster", "other"]);

  expect(invitation).toContain("image.repository=example.test:5000/towline \\\n    --set-string image.tag=dev \\\n");
});

test("the doctor names a failing Work and an etcd that is nearly full", async () => {
  await t.hub.create(work("member1", "bad", [configMap("default", "bad", { "no key": "x" })]));
  onTestFinished(async () => {
    await t.hub.delete("Work", "karmada-es-member1/bad");
    await t.hub.untilGone("Work", "karmada-es-member1/bad");
  });
  await t.hub.untilCondition("Work", "karmada-es-member1/bad", { type: "Applied", status: "False" });
  const { programs, hub } = t.fleet.plane;

  const { code, stdout, stderr } = await runToEnd(
    programs,
    "towline",
    { kubeconfig: hub.kubeconfig },
    "doctor",
    "--etcd-quota=64Ki",
  );

  expect({ code, stderr }).toEqual({ code: 1, stderr: "towline: failed: etcd, works\n" });
  expect(stdout).toMatch(/FAILED +works .*\n +- member1\/bad: InvalidManifest: .*\n +Remedy: /);
});

test("a replica with a wrong address, CA or name is not ready, and the check says the same", async () => {
  const before = await leader();
  const address = await reserveAddress();
  const cases = [
    { changes: { address }, flags: { hub: address }, why: "cannot reach the hub" },
    {
      changes: { caFingerprint: WRONG_FINGERPRINT },
      flags: { "ca-fingerprint": WRONG_FINGERPRINT },
      why: "does not have the fingerprint",
    },
    {
      changes: { cluster: "other" },
      flags: { cluster: "other", token: unused.token },
      why: 'is for cluster "member1"',
    },
  ];
  for (const { changes, flags, why } of cases) {
    const replica = await startReplica(changes);
    await expect.poll(() => readyz(replica)).toContain(why);
    expect(await check(flags as Record<string, string>)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(why),
    });
    await replica.stop();
  }

  expect([await leader(), await readyz(first)]).toEqual([before, "ok\n"]);
});

test("a replica with wrong settings leaves the Lease to a leader that restarts", async () => {
  const before = await leader();
  // With this duration it looks at the Lease every second, and defers for a minute.
  const wrong = await startReplica({ caFingerprint: WRONG_FINGERPRINT }, ["--lease-duration=15s"]);
  await expect.poll(() => wrong.log()).toContain("not ready to take over");
  for (let renewals = 0; renewals < 2; renewals++) {
    const { renewTime } = await lease();
    await expect.poll(lease).not.toMatchObject({ renewTime });
  }

  await first.stop();
  await expect.poll(() => readyz(wrong)).toBe("starting\n");
  await first.start();

  expect(await leader()).toBe(before);
  expect(wrong.log()).not.toContain("leading");
});

test("a revoked agent is silent, and a replica with a new token is ready without spending it", async () => {
  const { registrationId } = (await t.hub.get("Cluster", "member1")).spec;
  await t.hub.patch("Cluster", "member1", { spec: { registrationId: "revoked" } });
  await t.hub.untilCondition("Cluster", "member1", { type: "Ready", status: "Unknown" });

  expect(await doctor()).toMatchObject({
    code: 1,
    faults: [{ reason: "Silent", subjects: [expect.stringMatching(/^member1: /)] }],
  });
  expect(await check()).toMatchObject({ code: 1, stdout: expect.stringContaining("is revoked") });
  const replica = await startReplica({});
  await expect.poll(() => readyz(replica)).toBe("ok\n");
  expect(await t.fleet.towline(["token", "list"])).toMatch(
    new RegExp(`${unused.token.split(".")[0]} +member1 +Unused`),
  );

  await first.stop();
  await expect.poll(() => t.fleet.isReady("member1")).toBe(true);
  expect((await t.hub.get("Cluster", "member1")).spec.registrationId).not.toBe(registrationId);
  await replica.stop();
});

test("both checks name the rights that a narrowed agent lacks, and its pod's flags need no repeating", async () => {
  const member = new ChartHost(t.fleet.plane, t.member(1).cluster);
  const rules = [
    { apiGroups: [""], resources: ["configmaps", "namespaces"], verbs: ["get", "list", "watch", "create", "patch"] },
  ];
  const { address, caFingerprint, token } = unused;
  const values = { hub: { address, caFingerprint }, cluster: { name: "member1" }, token, rbac: { rules } };
  const release = await render("agent", values, "towline-agent");
  await member.install("towline-agent", release.text);
  const pod = release.pod("Deployment");
  const kubeconfig = `--kubeconfig=${await member.kubeconfigOf("towline-agent", pod)}`;
  const agent = await t.fleet.startAgent(member.cluster, { token: unused, flags: [kubeconfig] });
  const lacking = "delete configmaps in default";

  const [file, ...args] = await member.commandOf("towline-agent", pod, { ...pod.containers[0], args: [] }, [
    kubeconfig,
    "--check",
  ]);
  const { status, stdout } = spawnSync(file, args, { encoding: "utf8" });

  expect({ status, missing: stdout.match(/(?<= - ).*/g) }).toEqual({ status: 1, missing: [lacking] });
  expect(stdout).toContain("accepts the certificate");
  expect(await doctor()).toMatchObject({
    code: 1,
    faults: [{ reason: "MissingRights", subjects: [`member1: ${lacking}`] }],
  });
  await agent.stop();
});

test("while the hub is away, the doctor says so, and agents still start, take over and repair", async () => {
  await t.fleet.hubs[0]?.stop();
  const expectRepair = async () => {
    await t.member(1).delete("ConfigMap", "default/kept");
    await t.member(1).until("ConfigMap", "default/kept");
  };

  const { code, faults } = await doctor();
  expect(code).toBe(1);
  expect(faults.slice(0, 3).map(({ reason }) => reason)).toEqual(["HubUnreachable", "NoLeader", "NotChecked"]);

  await first.start({ wait: false });
  await expectRepair();
  const standby = await startReplica({});
  await expect.poll(() => standby.log()).toContain("not ready to take over: cannot reach the hub");
  await first.stop();
  await expectRepair();
});
