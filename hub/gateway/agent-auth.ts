import { type ServerUnaryCall, status } from "@grpc/grpc-js";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { type AgentIdentity, isRegistered, parseAgentName } from "../clusters/identity.ts";
import type { HubContext } from "../context.ts";
import { Refusal } from "./refusal.ts";

export type Caller = Pick<ServerUnaryCall<unknown, unknown>, "getAuthContext">;

export function revoked({ cluster }: AgentIdentity): Refusal {
  return new Refusal(status.PERMISSION_DENIED, `this certificate for "${cluster}" is revoked; enrol with a new token`);
}

/** Who is calling, from the certificate alone. */
export async function authenticateAgent({ client, clusters }: HubContext, call: Caller): Promise<AgentIdentity> {
  // The TLS layer shows a certificate only if a CA that we trust has signed it.
  const certificate = call.getAuthContext().sslPeerCertificate;
  const agent = parseAgentName(certificate?.subjectaltname);
  // A connection can outlive the certificate that opened it.
  if (!agent || Date.parse(certificate?.valid_to ?? "") < Date.now()) {
    throw new Refusal(status.UNAUTHENTICATED, "this call needs a valid agent certificate from this hub");
  }
  if (isRegistered(agent, clusters.get(agent.cluster))) return agent;
  // It may have enrolled a moment ago, through another replica.
  const live = await client.get(CLUSTERS, { name: agent.cluster });
  if (!isRegistered(agent, live)) throw revoked(agent);
  clusters.absorb(live);
  return agent;
}
