// The checks that cover the members: versions, certificates, clocks, connections and rights.

import {
  describeExpiry,
  describeSkew,
  type Finding,
  levelOfCertificate,
  levelOfSkew,
  orPassed,
} from "../../../kube/program/findings.ts";
import type { CertificateLife } from "../../../kube/telemetry/certificate-expiry.ts";
import { duration } from "../../duration.ts";
import type { CheckupResponse, Cluster } from "../../index.ts";
import { counted } from "../text.ts";
import { type Case, collect, failure, warning } from "./problems.ts";
import type { Checkup } from "./readings.ts";

const answered = (agents: readonly CheckupResponse[]): string =>
  counted(agents.filter(({ vitals }) => vitals).length, "agent");

const OLDEST_KUBERNETES_MINOR = 30;
const VERSIONS = {
  OldKubernetes: failure(`Members run a Kubernetes before 1.${OLDEST_KUBERNETES_MINOR}.`, "Upgrade those clusters."),
  AgentVersion: warning(
    "Agents are not of the hub's release.",
    "Upgrade the hub, and then the agents, to one release.",
  ),
  CommandVersion: warning("This command is not of the hub's release.", "Install the package of the hub's release."),
};

export function checkVersions(own: string, hub: string, clusters: readonly Cluster[]): Finding[] {
  const cases: Case<keyof typeof VERSIONS>[] = own === hub ? [] : [["CommandVersion", `${own}; the hub is at ${hub}`]];
  for (const { name, agentVersion, kubernetesVersion } of clusters) {
    if (agentVersion && agentVersion !== hub)
      cases.push(["AgentVersion", `${name}: ${agentVersion}; the hub is at ${hub}`]);
    const minor = Number(/^v?1\.(\d+)/.exec(kubernetesVersion)?.[1]);
    if (minor < OLDEST_KUBERNETES_MINOR) cases.push(["OldKubernetes", `${name}: ${kubernetesVersion}`]);
  }
  const well = `The hub, this command and the connected agents are at ${hub}.`;
  return orPassed(collect("versions", VERSIONS, cases), "versions", well);
}

const REPLACE_CA = "For `ca`, start with `towline ca rotate`. For another, see docs/how-to/rotate.md.";
const CERTIFICATES = {
  AuthorityExpiring: failure("A CA is about to expire, or has.", REPLACE_CA),
  HubCertificate: failure(
    "Certificates of the hub have not been renewed.",
    "Read the hub's log and, beside a bundled control plane, that of the Job which renews its certificates.",
  ),
  AgentCertificate: failure(
    "Agents have not renewed their certificates.",
    "Each one's log says why. Once a certificate has expired, its agent needs a new token.",
  ),
  AuthorityAging: warning("A CA expires within half a year.", REPLACE_CA),
  OwnCertificate: warning("Your kubeconfig's certificate is near its end.", "Fetch the kubeconfig again."),
};

export function checkCertificates(
  { hub, agents }: Checkup,
  own: CertificateLife | undefined,
  nowMs: number,
): Finding[] {
  const cases: Case<keyof typeof CERTIFICATES>[] = [];
  const judge = (reason: keyof typeof CERTIFICATES, name: string, life: CertificateLife): void => {
    if (levelOfCertificate(life, nowMs) !== "ok") cases.push([reason, `${name}: ${describeExpiry(life, nowMs)}`]);
  };
  for (const life of hub.certificates) {
    const ofAuthority = levelOfCertificate(life, nowMs) === "failed" ? "AuthorityExpiring" : "AuthorityAging";
    judge(life.authority ? ofAuthority : "HubCertificate", life.role, life);
  }
  for (const { cluster, vitals } of agents) {
    // An agent's CA is the hub's, which is judged once.
    for (const life of vitals?.certificates ?? []) if (!life.authority) judge("AgentCertificate", cluster, life);
  }
  if (own) judge("OwnCertificate", own.role, own);
  const well = `Those of the hub and of ${answered(agents)} have time left.`;
  return orPassed(collect("certificates", CERTIFICATES, cases), "certificates", well);
}

const NTP = "Run NTP on those machines, and on the hub's.";
const CLOCKS = {
  ClockFarOff: failure("Clocks are so far off that new certificates may be refused.", NTP),
  ClockSkew: warning("Clocks differ from the hub's.", NTP),
};

export function checkClocks({ agents, ourSkewSeconds }: Checkup): Finding[] {
  const cases = agents.flatMap(({ cluster, clockSkewSeconds }): Case<keyof typeof CLOCKS>[] => {
    const level = levelOfSkew(clockSkewSeconds);
    const reason = level === "failed" ? "ClockFarOff" : "ClockSkew";
    return level === "ok" ? [] : [[reason, `${cluster}: ${describeSkew(clockSkewSeconds)}`]];
  });
  // This machine is no part of the fleet.
  if (levelOfSkew(ourSkewSeconds) !== "ok") cases.push(["ClockSkew", `this machine: ${describeSkew(ourSkewSeconds)}`]);
  const well = `This machine and ${answered(agents)} agree with the hub.`;
  return orPassed(collect("clocks", CLOCKS, cases), "clocks", well);
}

const CLUSTERS = {
  Silent: failure(
    "Agents are not connected, so changes wait.",
    "Run `towline-agent --check` in each member. If one is gone for good, run `towline unjoin NAME --force`.",
  ),
  NotReady: failure("Clusters are not Ready.", "Mend what each one names. The agent reports again by itself."),
  Duplicate: failure(
    "Two agents hold one cluster's credentials.",
    "Enrol the copy under a name of its own, as in docs/how-to/clones.md.",
  ),
  NotEnrolled: warning(
    "Clusters have no agent yet.",
    "Run `towline token create --cluster NAME`, or delete the Cluster.",
  ),
  NotExamined: warning(
    "The certificates, clocks and rights of these agents are not checked.",
    "Upgrade an agent that is too old. For another, try again, or run `towline-agent --check` in its member.",
  ),
  Orphans: warning(
    "Agents keep Works that the hub does not know.",
    "Restore what made them, or see `towline prune --dry-run`.",
  ),
};

function clusterCases({ name, ready, conditions, stale, orphanedWorks }: Cluster): Case<keyof typeof CLUSTERS>[] {
  const cases: Case<keyof typeof CLUSTERS>[] = [];
  const readiness = conditions.find(({ type }) => type === "Ready");
  if (!readiness || readiness.reason === "NotEnrolled") cases.push(["NotEnrolled", name]);
  else if (readiness.status === "Unknown") cases.push(["Silent", `${name}: for ${duration(stale?.ageSeconds ?? 0)}`]);
  else if (!ready) cases.push(["NotReady", `${name}: ${readiness.message}`]);
  if (conditions.some(({ type, status }) => type === "Duplicate" && status === "True")) cases.push(["Duplicate", name]);
  if (orphanedWorks > 0) cases.push(["Orphans", `${name}: ${counted(orphanedWorks, "Work")}`]);
  return cases;
}

export function checkClusters(clusters: readonly Cluster[], agents: readonly CheckupResponse[]): Finding[] {
  const cases = clusters.flatMap(clusterCases);
  for (const { cluster, error } of agents) if (error) cases.push(["NotExamined", `${cluster}: ${error}`]);
  const well = clusters.length > 0 ? `${clusters.length} of ${clusters.length} Ready.` : "None has joined yet.";
  return orPassed(collect("clusters", CLUSTERS, cases), "clusters", well);
}

const RIGHTS = {
  MissingRights: failure(
    "Agents lack rights that they need.",
    "Add them to rbac.rules in each agent's chart, or to your own role where rbac.create is false.",
  ),
};

export function checkRights(agents: readonly CheckupResponse[]): Finding[] {
  const cases = agents.flatMap(({ cluster, vitals }): Case<"MissingRights">[] =>
    vitals?.missingRights.length ? [["MissingRights", `${cluster}: ${vitals.missingRights.join(", ")}`]] : [],
  );
  return orPassed(collect("rights", RIGHTS, cases), "rights", `Nothing is missing for ${answered(agents)}.`);
}
