import { InvalidArgumentError, Option } from "commander";
import { normalizeFingerprint } from "../kube/api/fingerprint.ts";
import { clusterNameProblem } from "../kube/api/keys.ts";
import { HEARTBEAT_SECONDS, TIMEOUT_SECONDS } from "../kube/api/link-timings.ts";
import { PROXY_MODES } from "../kube/api/proxy.ts";
import type { StringMap } from "../kube/meta/objects.ts";
import { checkedBy, collectList, parseDialAddress } from "../kube/program/flags.ts";
import { createServiceCommand, runProgram } from "../kube/program/run.ts";
import { type AgentFlags, runAgent } from "./agent.ts";
import { prefixProblem } from "./calls/proxy-policy.ts";
import { runCheck } from "./check.ts";

function parseFingerprint(text: string): string {
  const fingerprint = normalizeFingerprint(text);
  if (!fingerprint)
    throw new InvalidArgumentError("Expected sha256: and 64 hex digits, as `towline token create` prints.");
  return fingerprint;
}

function collectLabels(text: string, previous: StringMap = {}): StringMap {
  const pairs = collectList(text).map((pair) => pair.split("="));
  if (pairs.some((pair) => pair.length !== 2)) throw new InvalidArgumentError("Expected KEY=VALUE.");
  return { ...previous, ...Object.fromEntries(pairs) };
}

function secondsWithin({ minimum, maximum }: { minimum: number; maximum: number }): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= minimum && Number(text) <= maximum) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from ${minimum} to ${maximum}.`);
  };
}

const command = createServiceCommand(
  "towline-agent",
  "Pulls this cluster's Works from a Towline hub, and keeps them applied.",
  "15s",
)
  .requiredOption("--hub <host:port>", "the hub's gRPC address", parseDialAddress)
  .requiredOption("--ca-fingerprint <sha256:hex>", "the fingerprint of the hub's CA", parseFingerprint)
  .requiredOption("--cluster <name>", "this cluster's name in the fleet", checkedBy(clusterNameProblem))
  .addOption(new Option("--token <token>", "join token; needed only to enrol").env("TOWLINE_TOKEN"))
  .option("--check", "check these settings, the way to the hub and the agent's rights, change nothing, and exit")
  .option("--token-file <file>", "file that holds the join token; it wins over --token")
  .option("--namespace <name>", "where the agent keeps its credentials, its Works and its Lease", "towline-agent")
  .option("--no-logs", "refuse to send pods' logs to the hub")
  .option("--no-inspect", "refuse to show the hub delivered objects, and their pods, events and usage")
  .option("--no-workload-metrics", "refuse to read metrics for the hub's FederatedHPAs")
  .option("--allow-promote", "let `towline promote` read objects that the hub did not deliver")
  .option("--allow-service-exports", "export a Service whose ServiceExport was made in this cluster")
  .option("--require-service-account", "refuse a namespaced template or Bundle whose Tenant names no ServiceAccount")
  .addOption(
    new Option("--proxy-mode <mode>", "what the hub's users may send to this cluster's API server, under its RBAC")
      .choices(PROXY_MODES)
      .default("off"),
  )
  .option("--proxy-prefix <text>", "comes before their user and group names here", checkedBy(prefixProblem), "towline:")
  .option(
    "--heartbeat-seconds <n>",
    "how often an idle link is pinged, unless the Cluster says",
    secondsWithin(HEARTBEAT_SECONDS),
    2,
  )
  .option(
    "--timeout-seconds <n>",
    "how long the link may be silent, likewise (default: 2.5 heartbeats)",
    secondsWithin(TIMEOUT_SECONDS),
  )
  .option("--cluster-labels <key=value,...>", "labels that the Cluster starts with", collectLabels)
  .option("--cluster-provider <name>", "provider that the Cluster starts with")
  .option("--cluster-region <name>", "region that the Cluster starts with")
  .option("--cluster-zones <names>", "zones that the Cluster starts with", collectList);

const args = process.argv.slice(2);
const isCheck = args.includes("--check");

async function main(signal: AbortSignal): Promise<void> {
  // The chart puts the pod's flags here, so that `kubectl exec` need not repeat them. Those that are given win.
  const podFlags: string[] = isCheck ? JSON.parse(process.env.TOWLINE_CHECK_FLAGS || "[]") : [];
  const flags = command.parse([...podFlags, ...args], { from: "user" }).opts<AgentFlags>();
  await (isCheck ? runCheck : runAgent)(flags, signal);
}

await runProgram("towline-agent", main, { task: isCheck });
