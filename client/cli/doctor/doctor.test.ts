import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { Lease } from "../../../kube/client/builtin.ts";
import { type Finding, findingLines, provenSkewSeconds, requirePassed } from "../../../kube/program/findings.ts";
import { VERSION } from "../../../kube/program/run.ts";
import type { CertificateLife, CheckupResponse, Cluster, Condition, Held, Vitals, Work } from "../../index.ts";
import { diagnose } from "./doctor.ts";
import { type Checkup, type Readings, storageBytes } from "./readings.ts";

const NOW = Date.parse("2030-01-01T00:00:00Z");
const [MINUTE, DAY, GIB] = [60_000, 86_400_000, 2 ** 30];

const life = (role: string, days: number, left: number): CertificateLife => ({
  role,
  notBefore: new Date(NOW + (left - days) * DAY),
  notAfter: new Date(NOW + left * DAY),
  authority: role === "ca",
});
const vitals = (more: Partial<Vitals> = {}): Vitals => ({
  version: VERSION,
  time: new Date(NOW),
  certificates: [],
  missingRights: [],
  ...more,
});
const checkup = (more: Partial<Checkup>) => ({
  checkup: { value: { hub: vitals(), ourSkewSeconds: 0, agents: [], ...more } },
});
const agent = (more: Partial<CheckupResponse>) =>
  checkup({ agents: [{ cluster: "east", vitals: vitals(), clockSkewSeconds: 0, error: "", ...more }] });
const hubHas = (...certificates: CertificateLife[]) => checkup({ hub: vitals({ certificates }) });
const agentHas = (...certificates: CertificateLife[]) => agent({ vitals: vitals({ certificates }) });
const condition = (type: string, status: string, reason = "", minutesAgo = 0): Condition => ({
  type,
  status,
  reason,
  message: "why",
  lastTransitionTime: new Date(NOW - minutesAgo * MINUTE),
});
const READY = condition("Ready", "True");
const cluster = (more: Partial<Cluster>) => {
  const well = { name: "east", ready: true, conditions: [READY], agentVersion: VERSION, kubernetesVersion: "v1.34.3" };
  return { clusters: { value: [{ ...well, ...more } as Cluster] } };
};
const unready = (status: string, reason: string) =>
  cluster({ ready: false, agentVersion: "", conditions: [condition("Ready", status, reason)] });
const work = (more: Partial<Work>) => ({
  works: { value: [{ cluster: "east", name: "web", conditions: [], created: new Date(NOW), ...more } as Work] },
});
const applied = (status: string, reason: string, minutesAgo = 0) =>
  work({ conditions: [condition("Applied", status, reason, minutesAgo)] });
const lease = (holderIdentity: string | undefined, agoMs: number) => ({
  lease: { value: { spec: { holderIdentity, renewTime: new Date(NOW - agoMs).toISOString() } } as Lease },
});
const at = (address: string, etcdQuotaBytes?: number) => ({ info: { address, caBundle: "", etcdQuotaBytes } });
const etcd = (gib: number, quota?: number) => ({
  ...at("hub.test:443", quota && quota * GIB),
  etcd: { value: gib * GIB },
});
const hold = { reason: "PolicyChanged", cause: { apiVersion: "v1", kind: "Policy", namespace: "", name: "p" } } as Held;

const WELL: Readings = {
  nowMs: NOW,
  dialled: { error: undefined },
  ownCertificate: undefined,
  works: { value: [] },
  held: { value: [] },
  ...etcd(0.1),
  ...lease("hub-0", 0),
  ...agent({}),
  ...cluster({}),
};

const examine = (changes: Partial<Readings>, etcdQuota?: number) =>
  diagnose({ ...WELL, ...changes }, { stuckAfter: 10 * MINUTE, etcdQuota });
const faults = (findings: Finding[]) =>
  findings.filter(({ level }) => level !== "ok").map(({ check, level, reason }) => `${check} ${level} ${reason}`);

test.each<[string, Partial<Readings>, string?]>([
  ["a sound fleet", {}],
  ["a hub that does not answer", { dialled: { error: "refused" } }, "address failed HubUnreachable"],
  ["a hub behind --hub", { dialled: { error: "refused", detour: "a:1" } }, "address warning AddressUnproven"],
  ["a Service's name", at("hub.towline-system.svc:8443"), "address warning LocalAddress"],
  ["loopback", at("[::1]:8443"), "address warning LocalAddress"],
  ["a public name that starts like loopback", at("127.svc.example.com:8443")],
  ["a Lease that was handed back", lease(undefined, 0), "leader failed NoLeader"],
  ["no Lease", { lease: { value: undefined } }, "leader failed NoLeader"],
  ["a silent leader", lease("hub-0", MINUTE), "leader failed NoLeader"],
  ["etcd with room", etcd(5, 8)],
  ["etcd at three quarters", etcd(6, 8), "etcd warning EtcdFilling"],
  ["etcd nearly full", etcd(7.5, 8), "etcd failed EtcdFilling"],
  ["etcd past a quota that is a guess", etcd(3), "etcd warning EtcdFilling"],
  ["etcd of no known size", { etcd: { value: undefined } }, "etcd warning SizeUnknown"],
  ["an agent of another release", cluster({ agentVersion: "0.0.1" }), "versions warning AgentVersion"],
  ["an old member", cluster({ kubernetesVersion: "v1.29.9-gke.1" }), "versions failed OldKubernetes"],
  ["the oldest member that will do", cluster({ kubernetesVersion: "v1.30.0" })],
  [
    "a command of another release",
    { ...checkup({ hub: vitals({ version: "9.0.0" }) }), ...cluster({ agentVersion: "9.0.0" }) },
    "versions warning CommandVersion",
  ],
  ["a CA in its last quarter", hubHas(life("ca", 3_650, 400))],
  ["a CA with months left", hubHas(life("ca", 3_650, 100)), "certificates warning AuthorityAging"],
  ["a CA with days left", hubHas(life("ca", 3_650, 10)), "certificates failed AuthorityExpiring"],
  ["a serving certificate that is overdue", hubHas(life("serving", 30, 5)), "certificates failed HubCertificate"],
  ["an agent's certificate just past half", agentHas(life("agent", 90, 44), life("ca", 3_650, 10))],
  ["an agent's certificate that is overdue", agentHas(life("agent", 90, 20)), "certificates failed AgentCertificate"],
  ["an old kubeconfig", { ownCertificate: life("kubeconfig", 365, 30) }, "certificates warning OwnCertificate"],
  ["a clock seconds off", agent({ clockSkewSeconds: 29 })],
  ["a clock a minute ahead", agent({ clockSkewSeconds: 60 }), "clocks warning ClockSkew"],
  ["a clock ten minutes behind", agent({ clockSkewSeconds: -600 }), "clocks failed ClockFarOff"],
  [
    "our own clock an hour ahead, which makes no leader look silent",
    { nowMs: NOW + 60 * MINUTE, ...checkup({ ourSkewSeconds: 3_600 }) },
    "clocks warning ClockSkew",
  ],
  ["a silent cluster", unready("Unknown", "ClusterNotReachable"), "clusters failed Silent"],
  ["a member whose API server is down", unready("False", "ClusterNotReady"), "clusters failed NotReady"],
  ["a Cluster made beforehand", unready("False", "NotEnrolled"), "clusters warning NotEnrolled"],
  ["a clone", cluster({ conditions: [READY, condition("Duplicate", "True")] }), "clusters failed Duplicate"],
  ["orphans", cluster({ orphanedWorks: 2 }), "clusters warning Orphans"],
  ["an agent too old to ask", agent({ vitals: undefined, error: "too old" }), "clusters warning NotExamined"],
  ["a missing right", agent({ vitals: vitals({ missingRights: ["list pods"] }) }), "rights failed MissingRights"],
  ["a refused Work", applied("False", "Forbidden"), "works failed Forbidden"],
  ["an invalid Work", applied("False", "InvalidManifest"), "works failed Failing"],
  ["a Work that is held back", applied("False", "HeldBack"), "works failed HeldBack"],
  ["a Work long suspended", applied("False", "Suspended", 60), "works warning Paused"],
  ["a deletion under way", applied("False", "Deleting", 9), "works warning Pending"],
  ["a deletion that hangs", applied("False", "Deleting", 10), "works failed Stuck"],
  ["a hook that hangs", applied("Unknown", "WaitingForHook", 60), "works failed Stuck"],
  ["an old Work that was just edited", applied("True", "Applied", 60), "works warning Pending"],
  ["a new Work", work({}), "works warning Pending"],
  ["a Work never answered", work({ created: new Date(NOW - DAY) }), "works failed Stuck"],
  ["a Work of a silent cluster", work({ created: new Date(0), stale: { since: undefined, ageSeconds: 9 } })],
  ["a hold", { held: { value: [hold, hold] } }, "holds failed WithdrawalHeld"],
  ["a list that is denied", { works: { error: "no", denied: true } }, "works failed NotChecked"],
])("%s", (_name, changes, fault) => {
  const findings = examine(changes);

  expect(faults(findings)).toEqual(fault ? [fault] : []);
  expect(new Set(findings.map(({ check }) => check)).size).toBe(10);
  for (const { level, remedy } of findings) expect(Boolean(remedy)).toBe(level !== "ok");
  if (fault?.includes(" failed ")) expect(() => requirePassed(findings)).toThrow(`failed: ${fault.split(" ")[0]}`);
  else requirePassed(findings);
});

test("--etcd-quota wins over what the hub says", () => {
  expect(faults(examine(etcd(1, 8), GIB))).toEqual(["etcd failed EtcdFilling"]);
});

test("a finding names its first subjects and its remedy, and holds nothing that a terminal obeys", () => {
  const [one] = applied("False", "Conflict").works.value as [Work];
  const works = Array.from({ length: 12 }, (_, index) => ({ ...one, name: `w\u001b${index + 10}` }));
  const lines = findingLines(examine({ works: { value: works } }).filter(({ level }) => level !== "ok"));

  expect(lines.slice(0, 2)).toEqual([
    "FAILED   works  Works cannot be applied.",
    "                - east/w\uFFFD10: Conflict: why",
  ]);
  expect(lines.slice(11).map((line) => line.trim())).toEqual(["- and 2 more", expect.stringMatching(/^Remedy: Mend/)]);
});

test.each([
  [
    '# HELP apiserver_storage_size_bytes Size 1\napiserver_storage_size_bytes{storage_cluster_id="etcd-0"} 1.5e+06\n',
    1.5e6,
  ],
  ['apiserver_storage_size_bytes{id="a"} 1\napiserver_storage_size_bytes{id="b"} 2\n', 2],
  ["apiserver_storage_size_bytes_total 3\n", undefined],
])("etcd's size is read from %j", (metrics, bytes) => {
  expect(storageBytes(metrics)).toBe(bytes);
});

test("however slow a link is, a skew is never overstated, and is understated by at most the round trip", () => {
  const delay = fc.nat(60_000);
  fc.assert(
    fc.property(fc.integer({ min: -DAY, max: DAY }), delay, delay, (skewMs, thereMs, backMs) => {
      const provenMs = Math.round(
        provenSkewSeconds(new Date(NOW + thereMs + skewMs), NOW, NOW + thereMs + backMs) * 1_000,
      );
      expect(provenMs * skewMs >= 0 && Math.abs(provenMs) <= Math.abs(skewMs)).toBe(true);
      expect(Math.abs(skewMs - provenMs)).toBeLessThanOrEqual(thereMs + backMs);
    }),
    { seed: 1 },
  );
});
