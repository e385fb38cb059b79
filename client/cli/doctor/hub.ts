// The checks of the hub alone: its address, its leader and its etcd.

import type { Lease } from "../../../kube/client/builtin.ts";
import { type Finding, passed } from "../../../kube/program/findings.ts";
import { duration } from "../../duration.ts";
import type { Dialled } from "./readings.ts";

/** Who alone can dial this address, if it is of no use to other clusters. */
export function limitedReach(address: string): string | undefined {
  if (/^(localhost|127(\.\d+){3}|\[::1\]):\d+$/i.test(address)) return "the hub's own machine";
  return /\.svc(\.cluster\.local)?\.?:\d+$/i.test(address) ? "the hub's own cluster" : undefined;
}

export function checkAddress(address: string, { error, detour }: Dialled): Finding[] {
  const check = "address";
  const reach = limitedReach(address);
  const setAddress = "grpc.publicAddress in the hub's chart";
  if (error !== undefined && !detour) {
    const message = `The hub does not answer at ${address}: ${error}`;
    const remedy = `See that the hub runs, and that ${setAddress} leads to it with TLS unopened. If only the members can reach that address, give this command another with --hub.`;
    return [{ check, level: "failed", reason: "HubUnreachable", message, remedy }];
  }
  if (reach) {
    const message = `Agents are told to dial ${address}, which only ${reach} can reach.`;
    return [
      { check, level: "warning", reason: "LocalAddress", message, remedy: `Before others join, set ${setAddress}.` },
    ];
  }
  if (error === undefined) return [passed(check, `The hub answers at ${address}.`)];
  const message = `The hub answers at ${detour}, but from here not at ${address}, which agents dial: ${error}`;
  const remedy = `Run \`towline-agent --check\` in a member. If that fails too, correct ${setAddress}.`;
  return [{ check, level: "warning", reason: "AddressUnproven", message, remedy }];
}

/** A Lease lasts at most 45 s, and another replica then takes it. */
const LEADERLESS_MS = 60_000;

export function checkLeader(lease: Lease | undefined, nowMs: number): Finding[] {
  const { holderIdentity, renewTime = "" } = lease?.spec ?? {};
  const silentMs = nowMs - Date.parse(renewTime);
  if (holderIdentity && silentMs < LEADERLESS_MS) return [passed("leader", `${holderIdentity} leads.`)];
  const why = holderIdentity
    ? `${holderIdentity} has been silent for ${duration(silentMs / 1_000)}`
    : "No replica leads";
  const remedy = "See that a hub replica runs, and read its log. One that has just stopped is replaced within seconds.";
  return [{ check: "leader", level: "failed", reason: "NoLeader", message: `${why}, so nothing is placed.`, remedy }];
}

const DEFAULT_QUOTA_BYTES = 2 * 2 ** 30;
const FULL = { warning: 0.7, failed: 0.9 };

const mebibytes = (bytes: number): string => `${Math.round(bytes / 2 ** 20)} MiB`;

/** etcd compares the size of its file with the quota, however much of the file is free. */
export function checkEtcd(bytes: number | undefined, quotaBytes: number | undefined): Finding[] {
  const check = "etcd";
  if (bytes === undefined) {
    const message = "The hub's API server does not tell how large its etcd is.";
    const remedy = "Ask etcd itself, with `etcdctl endpoint status`.";
    return [{ check, level: "warning", reason: "SizeUnknown", message, remedy }];
  }
  const quota = quotaBytes ?? DEFAULT_QUOTA_BYTES;
  const share = bytes / quota;
  const message = `etcd takes ${mebibytes(bytes)}, ${Math.floor(share * 100)}% of ${quotaBytes ? "its" : "the default"} quota of ${mebibytes(quota)}.`;
  if (share < FULL.warning) return [passed(check, message)];
  const makeRoom =
    "Defragment it, delete what you do not need, or raise its quota (bundled.etcd.quota in the chart). A full etcd refuses every change.";
  // The quota may well be larger than the default, so a guess fails nothing.
  const level = share >= FULL.failed && quotaBytes ? "failed" : "warning";
  const remedy = quotaBytes ? makeRoom : `If its quota is another, give that with --etcd-quota. Otherwise: ${makeRoom}`;
  return [{ check, level, reason: "EtcdFilling", message, remedy }];
}
