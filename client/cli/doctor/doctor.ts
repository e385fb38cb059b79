// `towline doctor`. readings.ts gathers the facts, and hub.ts, fleet.ts and works.ts judge them in pure functions.

import type { Command } from "commander";
import { type Finding, findingLines, requirePassed } from "../../../kube/program/findings.ts";
import { durationOption, parseSize } from "../../../kube/program/flags.ts";
import { VERSION } from "../../../kube/program/run.ts";
import { type HubFlags, openHub } from "../connection.ts";
import { type DataFormat, outputOption, printLines, serialise } from "../output.ts";
import { checkCertificates, checkClocks, checkClusters, checkRights, checkVersions } from "./fleet.ts";
import { checkAddress, checkEtcd, checkLeader } from "./hub.ts";
import { type Reading, type Readings, takeReadings } from "./readings.ts";
import { checkHolds, checkWorks } from "./works.ts";

interface Settings {
  readonly etcdQuota?: number | undefined;
  readonly stuckAfter: number;
}

const UNREAD_REMEDY = {
  denied: "Run this as an admin of the hub, or get the right that the message names.",
  other: "Mend any other failure first, and read the hub's log.",
};

/** What could not be looked at is never called well. */
function given<T>(check: string, reading: Reading<T>, judge: (value: T) => Finding[]): Finding[] {
  if (reading.error === undefined) return judge(reading.value);
  const remedy = reading.denied ? UNREAD_REMEDY.denied : UNREAD_REMEDY.other;
  return [{ check, level: "failed", reason: "NotChecked", message: `Not checked: ${reading.error}`, remedy }];
}

export function diagnose(readings: Readings, { etcdQuota, stuckAfter }: Settings): Finding[] {
  const { info, lease, etcd, checkup, clusters, works, held, nowMs } = readings;
  // The hub wrote the times that are judged, so its clock counts where ours differs.
  const hubNowMs = nowMs - (checkup.value?.ourSkewSeconds ?? 0) * 1_000;
  return [
    ...checkAddress(info.address, readings.dialled),
    ...given("leader", lease, (value) => checkLeader(value, hubNowMs)),
    ...given("etcd", etcd, (bytes) => checkEtcd(bytes, etcdQuota ?? info.etcdQuotaBytes)),
    ...given("versions", checkup, ({ hub }) => checkVersions(VERSION, hub.version, clusters.value ?? [])),
    ...given("certificates", checkup, (value) => checkCertificates(value, readings.ownCertificate, hubNowMs)),
    ...given("clocks", checkup, checkClocks),
    ...given("clusters", clusters, (value) => checkClusters(value, checkup.value?.agents ?? [])),
    ...given("rights", checkup, ({ agents }) => checkRights(agents)),
    ...given("works", works, (value) => checkWorks(value, stuckAfter, hubNowMs)),
    ...given("holds", held, checkHolds),
  ];
}

export function addDoctorCommand(program: Command, signal: AbortSignal): void {
  program
    .command("doctor")
    .description("check the hub and the fleet, give the remedy for each fault, and fail if something is wrong")
    .option("--etcd-quota <size>", "the quota of the hub's etcd, where the chart does not run that", parseSize)
    .addOption(durationOption("--stuck-after", "how long a Work may be on its way", "10m"))
    .addOption(outputOption())
    .action(async (flags: HubFlags & Settings & { output?: DataFormat }) => {
      const findings = diagnose(await takeReadings(await openHub(flags, signal), flags), flags);
      signal.throwIfAborted();
      printLines(flags.output ? [serialise({ findings }, flags.output)] : findingLines(findings));
      requirePassed(findings);
    });
}
