// How a Kubernetes tool reaches a member: through the hub's proxy, with the user's own credentials for the hub.

import { readHubInfo } from "../../../kube/api/join.ts";
import { clusterNameProblem } from "../../../kube/api/keys.ts";
import { HUB_SERVER_NAME } from "../../../kube/api/stream.ts";
import { findContext, type KubeContext, type UserSource } from "../../../kube/client/kubeconfig.ts";
import { Transport } from "../../../kube/client/transport.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { formatAddress } from "../../../kube/program/flags.ts";
import { VERSION } from "../../../kube/program/run.ts";
import type { Hub, HubFlags } from "../connection.ts";

export interface Route {
  readonly cluster: string;
  /** Its server is the proxy. */
  readonly context: KubeContext;
  readonly userSource?: UserSource | undefined;
}

export interface Endpoint {
  /** From hub-info. */
  readonly address: string;
  readonly caBundle: string;
  /** From `--hub`. */
  readonly dialled?: string | undefined;
}

const CHECK_TIMEOUT_MS = 15_000;

/** The hub's context, turned towards one member. */
export function proxyContext(hub: KubeContext, cluster: string, { address, caBundle, dialled }: Endpoint): KubeContext {
  const problem = clusterNameProblem(cluster);
  if (problem) throw new Error(`"${cluster}" is not the name of a cluster: ${problem}`);
  return {
    ...hub,
    cluster: {
      server: `https://${dialled ?? address}/clusters/${cluster}`,
      "certificate-authority-data": Buffer.from(caBundle).toString("base64"),
      // The hub's certificate has its public host, which is kept for load balancers that route by it.
      "tls-server-name": dialled && dialled !== address ? HUB_SERVER_NAME : undefined,
      // The same way as the commands' own calls to the hub take.
      "proxy-url": dialled ? undefined : hub.cluster["proxy-url"],
      // An exec plugin may take its settings from here.
      extensions: hub.cluster.extensions,
    },
  };
}

export async function routeTo(hub: Hub, cluster: string, flags: HubFlags): Promise<Route> {
  const [{ context, userSource }, info] = await Promise.all([findContext(flags), readHubInfo(hub.kube)]);
  const endpoint = { ...info, dialled: flags.hub && formatAddress(flags.hub) };
  return { cluster, userSource, context: { ...proxyContext(context, cluster, endpoint), namespace: hub.namespace } };
}

/**
 * Throws the proxy's refusal, if it has one for every request. kubectl would meet it during discovery, and report an
 * unknown cluster as an unknown resource type.
 */
export async function checkRoute({ context }: Route, signal: AbortSignal): Promise<void> {
  const transport = new Transport(context, { userAgent: `towline/${VERSION}` });
  try {
    const body = await transport
      .send({ method: "GET", path: "/version", timeoutMs: CHECK_TIMEOUT_MS }, signal)
      // A limit passes, and kubectl waits for that by itself.
      .catch(ignoring(429));
    await body?.dump();
  } finally {
    await transport.close();
  }
}

/** A kubeconfig with one context. It names the user `userName`, and leaves defining them to the caller. */
function withoutUser({ cluster, context }: Route, userName: string): object {
  const name = `towline-${cluster}`;
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: userName, namespace: context.namespace } }],
    clusters: [{ name, cluster: context.cluster }],
  };
}

/** Works by itself, and so holds whatever credentials the user's own kubeconfig holds. */
export function wholeKubeconfig(route: Route): object {
  const name = `towline-${route.cluster}`;
  return { ...withoutUser(route, name), users: [{ name, user: route.context.user }] };
}

/**
 * Holds no credential. It comes first in $KUBECONFIG, before `files`, where kubectl finds the user. Without such files
 * the user is a pod's account, which is only the path of a token.
 */
export function overlayKubeconfig(route: Route): { overlay: object; files: readonly string[] } {
  const { userSource } = route;
  if (!userSource) return { overlay: wholeKubeconfig(route), files: [] };
  return { overlay: withoutUser(route, userSource.name), files: userSource.files };
}
