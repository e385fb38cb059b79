import type { Cluster } from "../../kube/api/cluster.ts";

/** What an agent's certificate says. */
export interface AgentIdentity {
  readonly cluster: string;
  readonly registrationId: string;
}

export function agentUri({ cluster, registrationId }: AgentIdentity): string {
  return `towline://agent/${cluster}/${registrationId}`;
}

/** Reads a verified certificate's subjectAltName, as Node prints it. */
export function parseAgentName(subjectAltName: string | undefined): AgentIdentity | undefined {
  const [, cluster, registrationId] =
    /^URI:towline:\/\/agent\/([a-z0-9-]+)\/([\w-]+)$/.exec(subjectAltName ?? "") ?? [];
  return cluster && registrationId ? { cluster, registrationId } : undefined;
}

/** A certificate counts only while its Cluster names its registration. */
export function isRegistered(agent: AgentIdentity, cluster: Cluster | undefined): cluster is Cluster {
  return cluster?.spec?.registrationId === agent.registrationId;
}

/** The registration id with which an admin says that no certificate is to count. */
export const REVOKED = "revoked";

/** Whether some agent may hold a certificate that counts for this Cluster. */
export function isEnrolled({ spec }: Cluster): boolean {
  return Boolean(spec?.registrationId) && spec?.registrationId !== REVOKED;
}
