// `towline-agent --check`: what `towline doctor` cannot learn while the agent is not connected. It writes nothing.

import type { KubeClient } from "../kube/client/client.ts";
import { messageOf } from "../kube/meta/errors.ts";
import {
  describeExpiry,
  describeSkew,
  type Finding,
  findingLines,
  levelOfCertificate,
  levelOfSkew,
  passed,
  requirePassed,
} from "../kube/program/findings.ts";
import { connect, VERSION } from "../kube/program/run.ts";
import { Discovery } from "../kube/runtime/discovery.ts";
import { type CertificateLife, lifeOf } from "../kube/telemetry/certificate-expiry.ts";
import { createLogger } from "../kube/telemetry/log.ts";
import { type AgentFlags, tryFlags } from "./agent.ts";
import { credentialSecret } from "./link/credentials.ts";
import type { Obstacle, Trial } from "./link/trial.ts";
import { missingRights, neededRights } from "./observe/rights.ts";
import { WorkStore } from "./store/store.ts";

const NEW_TOKEN = "Run `towline token create` for this cluster's name, and set the chart's token to the new one.";
const REMEDIES: Readonly<Record<Obstacle, string>> = {
  Unreachable:
    "Compare hub.address with what `towline doctor` shows, and check DNS, firewalls, proxy.url and this node's clock. TLS must reach the hub unopened.",
  WrongAuthority: "Set hub.caFingerprint to the signer's in `towline ca status`, or hub.address to the right hub.",
  NoToken: `Correct cluster.name if that is wrong. Otherwise: ${NEW_TOKEN}`,
  TokenRefused: NEW_TOKEN,
  CertificateRefused: NEW_TOKEN,
};

export function judgeTrial(trial: Trial): Finding[] {
  if (trial.obstacle) {
    const { obstacle: reason, message } = trial;
    return [{ check: "hub", level: "failed", reason, message, remedy: REMEDIES[reason] }];
  }
  const upgrade = "Upgrade the hub, and then the agents, to one release.";
  if (!trial.hub) {
    const message = `The hub answers with the right CA, but is too old to check the ${trial.credential}.`;
    return [{ check: "hub", level: "warning", reason: "HubTooOld", message, remedy: upgrade }];
  }
  const { version, ourSkewSeconds } = trial.hub;
  const level = levelOfSkew(ourSkewSeconds);
  const differ = `The hub is at ${version}, and this agent at ${VERSION}.`;
  const skewed = `This clock is ${describeSkew(ourSkewSeconds)}.`;
  return [
    passed("hub", `The hub answers with the right CA, and accepts the ${trial.credential}.`),
    version === VERSION
      ? passed("versions", `The hub and this agent are at ${VERSION}.`)
      : { check: "versions", level: "warning", reason: "AgentVersion", message: differ, remedy: upgrade },
    level === "ok"
      ? passed("clocks", "This clock agrees with the hub's.")
      : { check: "clocks", level, reason: "ClockSkew", message: skewed, remedy: "Run NTP on this node and the hub's." },
  ];
}

export function judgeCertificate(life: CertificateLife | undefined, nowMs: number): Finding[] {
  if (!life) return [];
  const message = `The agent's certificate ${describeExpiry(life, nowMs)}.`;
  if (levelOfCertificate(life, nowMs) === "ok") return [passed("certificates", message)];
  const remedy = `The agent renews it once it is connected, and logs why if it cannot. If it has expired: ${NEW_TOKEN}`;
  return [{ check: "certificates", level: "failed", reason: "AgentCertificate", message, remedy }];
}

function judgeRights(missing: readonly string[]): Finding[] {
  if (missing.length === 0) return [passed("rights", "These credentials have every right that the agent needs.")];
  const message = "These credentials lack rights that the agent needs.";
  const remedy = "Add them to rbac.rules in the agent's chart, or to your own role if rbac.create is false.";
  return [{ check: "rights", level: "failed", reason: "MissingRights", message, remedy, subjects: missing }];
}

async function checkRights(flags: AgentFlags, client: KubeClient): Promise<Finding[]> {
  const log = createLogger("silent");
  const needs = { homeNamespace: flags.namespace, allows: flags, discovery: await Discovery.start(client, log) };
  // The agent's own rights come first: without them, its store cannot be read.
  const own = await missingRights(client, neededRights({ ...needs, works: [] }));
  if (own.length > 0) return judgeRights(own);
  const works = (await WorkStore.load(client, flags.namespace, log)).list();
  return judgeRights(await missingRights(client, neededRights({ ...needs, works })));
}

function notChecked(check: string): (error: unknown) => Finding[] {
  const remedy = "Run the check in the agent's pod, or with a kubeconfig that has the agent's rights in this cluster.";
  return (error) => [{ check, level: "failed", reason: "NotChecked", message: messageOf(error), remedy }];
}

async function examine(flags: AgentFlags, client: KubeClient): Promise<Finding[]> {
  const findings = await Promise.all([
    tryFlags(flags, client).then(judgeTrial, notChecked("hub")),
    credentialSecret(client, flags.namespace)
      .load()
      .then((stored) => judgeCertificate(lifeOf("agent", stored["tls.crt"]), Date.now()), notChecked("certificates")),
    checkRights(flags, client).catch(notChecked("rights")),
  ]);
  return [passed("cluster", `${client.server} answers.`), ...findings.flat()];
}

export async function runCheck(flags: AgentFlags, signal: AbortSignal): Promise<void> {
  const findings = await connect(flags, "towline-agent").then(
    (client) => examine(flags, client.until(signal)),
    notChecked("cluster"),
  );
  signal.throwIfAborted();
  console.log(findingLines(findings).join("\n"));
  requirePassed(findings);
}
