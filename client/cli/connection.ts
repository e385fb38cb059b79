// How a command reaches the hub: its API server through the kubeconfig, and its gRPC API through the exported client.

import type { status } from "@grpc/grpc-js";
import { readHubInfo } from "../../kube/api/join.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { CredentialSource, isPlainHttp } from "../../kube/client/credentials.ts";
import { loadContext } from "../../kube/client/kubeconfig.ts";
import { causeOf } from "../../kube/meta/errors.ts";
import { type Address, formatAddress } from "../../kube/program/flags.ts";
import { connect as connectKube, type KubeFlags } from "../../kube/program/run.ts";
import { type Client, connect, TowlineError } from "../index.ts";

/** The global flags, which every action gets among its own. */
export interface HubFlags extends KubeFlags {
  readonly namespace?: string;
  readonly hub?: Address;
}

export interface Hub {
  readonly kube: KubeClient;
  readonly api: Client;
  readonly namespace: string;
  /** PEM: the client certificate that calls present, if any. */
  readonly certificate?: string | undefined;
}

type Code = keyof typeof status;

/** The hub's API server alone, which answers even while the hub is down. */
export async function openKube(flags: KubeFlags, signal: AbortSignal): Promise<KubeClient> {
  return (await connectKube(flags, "towline")).until(signal);
}

/** From `-n`, the context, or `default`. */
export async function namespaceOf(flags: HubFlags): Promise<string> {
  return flags.namespace || (await loadContext(flags)).namespace || "default";
}

/** Finds the hub's gRPC endpoint through its API server. Calls carry the kubeconfig's credentials. */
export async function openHub(flags: HubFlags, signal: AbortSignal): Promise<Hub> {
  const context = await loadContext(flags);
  if (Object.entries(context.user).some(([key, value]) => /^as(-|$)/.test(key) && value)) {
    throw new Error("this kubeconfig impersonates a user, which the hub's gRPC API does not support");
  }
  if (isPlainHttp(context.cluster.server)) {
    throw new Error("the hub's gRPC API needs credentials, which are used only if the kubeconfig's server is https");
  }
  const kube = await openKube(flags, signal);
  const source = new CredentialSource(context);
  const [{ address, caBundle }, { cert, key, authorization }] = await Promise.all([readHubInfo(kube), source.get()]);
  // A token may expire during a long wait, so it is read again for each call.
  const token = async (): Promise<string> => (await source.get()).authorization?.replace(/^Bearer /, "") ?? "";
  const api = connect({
    address: flags.hub ? formatAddress(flags.hub) : address,
    ca: caBundle,
    certificate: cert,
    key,
    token: authorization && token,
    // The kubeconfig's proxy leads to the hub's network. An address from --hub may be anywhere, such as a local port.
    proxyUrl: flags.hub ? undefined : context.cluster["proxy-url"],
  });
  return { kube, api, certificate: cert, namespace: await namespaceOf(flags) };
}

const PREFACES: Readonly<Record<string, string>> = {
  UNAVAILABLE: "the hub is not available (--hub HOST:PORT dials another address)",
  UNAUTHENTICATED: "the hub refuses these credentials",
  PERMISSION_DENIED: "permission denied",
  DEADLINE_EXCEEDED: "the hub did not answer in time",
  UNIMPLEMENTED: "the hub does not serve this",
} satisfies Partial<Record<Code, string>>;

/** Puts what a failed call's code means before its message. Any other error is returned as it is. */
export function explained(error: unknown): unknown {
  const preface = error instanceof TowlineError && PREFACES[error.code];
  return preface ? new Error(preface, { cause: error }) : error;
}

/** Whether a call failed with one of these gRPC codes. */
export function hasCode(error: unknown, ...codes: readonly Code[]): boolean {
  return codes.includes(causeOf(error, TowlineError)?.code as Code);
}

/** Whether the same call may succeed later: these are what a hub gives while it restarts, or is overloaded. */
export function isTransient(error: unknown): boolean {
  return hasCode(error, "UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "INTERNAL", "RESOURCE_EXHAUSTED");
}
