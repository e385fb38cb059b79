import type { PeerCertificate } from "node:tls";
import {
  ServerInterceptingCall,
  type ServerInterceptor,
  type ServerUnaryCall,
  type ServiceDefinition,
  status,
} from "@grpc/grpc-js";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { pause } from "../../kube/meta/timing.ts";
import { type AgentIdentity, isRegistered, parseAgentName } from "../pki/identity.ts";
import type { Uses } from "../state/state.ts";
import { CLOCK_CHECK_MS } from "../timings.ts";
import { Refusal } from "./handlers.ts";
import type { Signers } from "./signers.ts";

export type Caller = Pick<ServerUnaryCall<unknown, unknown>, "getAuthContext">;

/** What the hub reads of an agent's or a replica's certificate. An open call keeps it, so the rest is left out. */
function essentialsOf({ raw, subjectaltname, valid_to }: PeerCertificate): PeerCertificate {
  return { raw, subjectaltname, valid_to } as PeerCertificate;
}

/**
 * Hides every certificate that the hub's own CA did not sign, except from the services for users. Whoever can get a
 * user's certificate can often choose its names, and so could pose as an agent.
 */
export function showOnlyAgents(signers: Signers, forUsers: readonly ServiceDefinition[]): ServerInterceptor {
  const exempt = new Set(forUsers.flatMap((service) => Object.values(service).map(({ path }) => path)));
  class AgentCall extends ServerInterceptingCall {
    #shown: ReturnType<Caller["getAuthContext"]> | undefined;

    override getAuthContext(): ReturnType<Caller["getAuthContext"]> {
      if (this.#shown) return this.#shown;
      const certificate = super.getAuthContext().sslPeerCertificate;
      const isAgent = certificate && signers.holderOf(certificate) === "agent";
      this.#shown = isAgent ? { sslPeerCertificate: essentialsOf(certificate) } : {};
      return this.#shown;
    }
  }
  return ({ path }, call) => (exempt.has(path) ? new ServerInterceptingCall(call) : new AgentCall(call));
}

export function revoked({ cluster }: AgentIdentity): Refusal {
  return new Refusal(status.PERMISSION_DENIED, `this certificate for "${cluster}" is revoked; enrol with a new token`);
}

/** Resolves once the caller's certificate has expired, or `signal` ends. */
export async function untilExpired(call: Caller, signal: AbortSignal): Promise<void> {
  const endMs = Date.parse(call.getAuthContext().sslPeerCertificate?.valid_to ?? "");
  // A timer does not follow the wall clock, which may jump.
  while (!signal.aborted && Date.now() <= endMs) await pause(Math.min(endMs + 1 - Date.now(), CLOCK_CHECK_MS), signal);
}

/** Who is calling, from the certificate alone. With `evenExpired`, it need only have been valid at the handshake. */
export async function authenticateAgent(
  { client, clusters }: Uses<"clusters">,
  call: Caller,
  { evenExpired = false } = {},
): Promise<AgentIdentity> {
  // `showOnlyAgents` lets a certificate through only if our own CA has signed it.
  const certificate = call.getAuthContext().sslPeerCertificate;
  const agent = parseAgentName(certificate?.subjectaltname);
  // A connection can outlive the certificate that opened it.
  if (!agent || (!evenExpired && Date.parse(certificate?.valid_to ?? "") < Date.now())) {
    throw new Refusal(status.UNAUTHENTICATED, "this call needs a valid agent certificate from this hub");
  }
  if (isRegistered(agent, clusters.get(agent.cluster))) return agent;
  // It may have enrolled a moment ago, through another replica.
  const live = await client.get(CLUSTERS, { name: agent.cluster });
  if (!isRegistered(agent, live)) throw revoked(agent);
  clusters.absorb(live);
  return agent;
}
