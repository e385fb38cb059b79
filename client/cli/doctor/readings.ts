// Everything that the doctor looks at. Each reading fails alone, so that a hub which is half down still gets a report.

import { type HubInfo, readHubInfo } from "../../../kube/api/join.ts";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { LEASES, type Lease } from "../../../kube/client/builtin.ts";
import { hasStatus, messageOf } from "../../../kube/meta/errors.ts";
import { provenSkewSeconds } from "../../../kube/program/findings.ts";
import { formatAddress } from "../../../kube/program/flags.ts";
import { type CertificateLife, lifeOf } from "../../../kube/telemetry/certificate-expiry.ts";
import type { CheckupResponse, Client, Cluster, Held, Vitals, Work } from "../../index.ts";
import { connect } from "../../index.ts";
import { explained, type Hub, type HubFlags, hasCode } from "../connection.ts";

export type Reading<T> =
  | { readonly value: T; readonly error?: undefined }
  | { readonly value?: undefined; readonly error: string; readonly denied: boolean };

export interface Checkup {
  readonly hub: Vitals;
  /** By at least how much this machine's clock is ahead of the hub's. */
  readonly ourSkewSeconds: number;
  readonly agents: readonly CheckupResponse[];
}

export interface Dialled {
  /** Why the address in hub-info did not lead to the hub. */
  readonly error: string | undefined;
  /** The address from `--hub`, if the hub answered there. */
  readonly detour?: string | undefined;
}

export interface Readings {
  readonly nowMs: number;
  readonly info: HubInfo;
  readonly dialled: Dialled;
  /** The kubeconfig's client certificate, if it has one. */
  readonly ownCertificate: CertificateLife | undefined;
  readonly lease: Reading<Lease | undefined>;
  /** The size of etcd's file, where the API server tells it. */
  readonly etcd: Reading<number | undefined>;
  readonly checkup: Reading<Checkup>;
  readonly clusters: Reading<Cluster[]>;
  /** Those that are not applied. */
  readonly works: Reading<Work[]>;
  readonly held: Reading<Held[]>;
}

/** Each silent agent costs the hub 20 s, and it asks 64 at a time. */
const CHECKUP_TIMEOUT_MS = 600_000;
const LIST_TIMEOUT_MS = 60_000;

function reading<T>(read: Promise<T>): Promise<Reading<T>> {
  return read.then(
    (value) => ({ value }),
    (error: unknown) => ({
      error: messageOf(explained(error)),
      denied: hasStatus(error, 403) || hasCode(error, "PERMISSION_DENIED"),
    }),
  );
}

async function allPages<Page extends { nextPageToken: string }>(
  list: (pageToken: string) => Promise<Page>,
): Promise<Page[]> {
  const pages = [await list("")];
  for (let next = pages[0]?.nextPageToken; next; next = pages.at(-1)?.nextPageToken) pages.push(await list(next));
  return pages;
}

/** The largest, where the server keeps its objects in several etcd clusters. */
export function storageBytes(metrics: string): number | undefined {
  const sizes = Array.from(metrics.matchAll(/^apiserver_storage_size_bytes\b.* (\S+)$/gm), ([, size]) => Number(size));
  return sizes.length > 0 ? Math.max(...sizes) : undefined;
}

async function readCheckup(api: Client, signal: AbortSignal): Promise<Checkup> {
  const askedMs = Date.now();
  const agents: CheckupResponse[] = [];
  let own: Omit<Checkup, "agents"> | undefined;
  for await (const response of api.checkup({}, { signal, timeoutMs: CHECKUP_TIMEOUT_MS })) {
    const { cluster, vitals } = response;
    if (cluster) agents.push(response);
    else if (vitals) own = { hub: vitals, ourSkewSeconds: -provenSkewSeconds(vitals.time, askedMs, Date.now()) };
  }
  if (!own) throw new Error("the hub said nothing of itself");
  return { ...own, agents };
}

/** It sends no credentials. A refusal over TLS that the hub's CA vouches for can only come from the hub. */
async function knock(address: string, ca: string, signal: AbortSignal): Promise<string | undefined> {
  const api = connect({ address, ca });
  try {
    await api.listClusters({ pageSize: 1 }, { signal });
    return undefined;
  } catch (error) {
    return hasCode(error, "UNAUTHENTICATED") ? undefined : messageOf(error);
  } finally {
    api.close();
  }
}

async function dialBoth({ address, caBundle }: HubInfo, { hub }: HubFlags, signal: AbortSignal): Promise<Dialled> {
  const other = hub && formatAddress(hub);
  const [error, otherError] = await Promise.all([
    knock(address, caBundle, signal),
    other && knock(other, caBundle, signal),
  ]);
  return { error, detour: otherError ? undefined : other };
}

export async function takeReadings({ kube, api, certificate }: Hub, flags: HubFlags): Promise<Readings> {
  const { signal } = kube;
  const info = await readHubInfo(kube);
  // The clock is read first, so that a slow reading makes no other look old.
  const nowMs = Date.now();
  const [dialled, lease, etcd, checkup, clusters, works, held] = await Promise.all([
    dialBoth(info, flags, signal),
    reading(kube.get(LEASES, { namespace: HUB_NAMESPACE, name: "towline-hub" })),
    reading(kube.text({ method: "GET", path: "/metrics", accept: "text/plain" }).then(storageBytes)),
    reading(readCheckup(api, signal)),
    reading(
      allPages((pageToken) => api.listClusters({ pageToken }, { signal })).then((pages) =>
        pages.flatMap((page) => page.clusters),
      ),
    ),
    reading(
      allPages((pageToken) => api.listWorks({ applied: false, pageToken }, { signal })).then((pages) =>
        pages.flatMap((page) => page.works),
      ),
    ),
    reading(
      Array.fromAsync(api.listHeld({}, { signal, timeoutMs: LIST_TIMEOUT_MS })).then((pages) =>
        pages.flatMap((page) => page.held),
      ),
    ),
  ]);
  const ownCertificate = lifeOf("kubeconfig", certificate);
  return { nowMs, info, dialled, ownCertificate, lease, etcd, checkup, clusters, works, held };
}
