import { Option } from "commander";
import {
  collectList,
  parseCallRate,
  parseCount,
  parseDialAddress,
  parseDurationMs,
  parseListenAddress,
  parseSize,
} from "../kube/program/flags.ts";
import { createServiceCommand, runProgram } from "../kube/program/run.ts";
import { addBundledSecretsCommand, addEtcdCommands } from "./bundled.ts";
import { type HubFlags, runHub } from "./hub.ts";

/** Short enough that another replica leads within 10 s of the leader's death. */
const LEASE_DURATION = "8s";

const command = createServiceCommand(
  "towline-hub",
  "Delivers workloads to the member clusters that dial in.",
  LEASE_DURATION,
)
  .addOption(
    new Option("--listen <host:port>", "where to serve gRPC, and requests to members' API servers")
      .argParser(parseListenAddress)
      .default(parseListenAddress(":8443"), ":8443"),
  )
  .option("--advertise-address <host:port>", "where agents reach this hub (default: from --listen)", parseDialAddress)
  .option("--image <reference>", "this hub's image, which `towline token create` names for agents")
  .option("--agent-chart <reference>", "where the agent's chart is published, for `towline token create`")
  .option("--etcd-quota <size>", "the quota of the API server's etcd, for `towline doctor`", parseSize)
  .option("--tls-san <names>", "more names or IP addresses for the serving certificate", collectList)
  .addOption(
    new Option("--mode <mode>", "host: the API server runs workloads, so serve Works but no templates or policies")
      .choices(["bundled", "external", "host"])
      .default("external"),
  )
  .addOption(
    new Option("--agent-certificate-life <duration>", "how long an agent's certificate lasts")
      .argParser(parseDurationMs)
      .default(parseDurationMs("90d"), "90d"),
  )
  .addOption(
    new Option("--serving-certificate-life <duration>", "how long the hub's own certificate lasts")
      .argParser(parseDurationMs)
      .default(parseDurationMs("30d"), "30d"),
  )
  .option("--calls-per-user <number>", "gRPC calls a second that one user may make to a replica", parseCallRate, 200)
  .option(
    "--withdrawal-limit <copies>",
    "how many copies one edit may withdraw without towline confirm",
    parseCount,
    20,
  )
  .addOption(
    new Option("--tenancy <mode>", "required: a namespace in no Tenant places nothing")
      .choices(["optional", "required"])
      .default("optional"),
  )
  .addOption(
    new Option("--autoscaler-period <duration>", "how often each FederatedHPA reads its metrics")
      .argParser(parseDurationMs)
      .default(parseDurationMs("15s"), "15s"),
  )
  .addOption(
    new Option("--reconnect-grace <duration>", "how long agents get to find a restarted hub before any failover")
      .argParser(parseDurationMs)
      .default(parseDurationMs("30s"), "30s"),
  )
  .addOption(
    new Option(
      "--service-imports <mode>",
      "automatic: a ServiceExport is all it takes, as in the Multi-Cluster Services API",
    )
      .choices(["manual", "automatic"])
      .default("manual"),
  )
  .addOption(
    new Option("--endpoint-grace <duration>", "how long an unreachable cluster's endpoints stay imported")
      .argParser(parseDurationMs)
      .default(parseDurationMs("5m"), "5m"),
  );

await runProgram("towline-hub", (signal, beforeStop) => {
  addBundledSecretsCommand(command, signal);
  addEtcdCommands(command, signal);
  return command.action((flags: HubFlags) => runHub(flags, signal, beforeStop)).parseAsync();
});
