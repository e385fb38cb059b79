import { createPublicKey } from "node:crypto";
import { status } from "@grpc/grpc-js";
import type { EnrolmentServiceServer } from "../../proto/towline/v1/enrolment.ts";
import type { Authority } from "../clusters/authority.ts";
import { enrol } from "../clusters/enrolment.ts";
import type { HubContext } from "../context.ts";
import { authenticateAgent } from "./agent-auth.ts";
import { Refusal, unary } from "./refusal.ts";

function checkPublicKey(der: Buffer): void {
  try {
    const key = createPublicKey({ key: der, format: "der", type: "spki" });
    if (key.asymmetricKeyDetails?.namedCurve === "prime256v1") return;
  } catch {
    // The same answer as for a key of the wrong type.
  }
  throw new Refusal(status.INVALID_ARGUMENT, "the public key is not a DER-encoded P-256 key");
}

export function enrolmentService(hub: HubContext, authority: Authority, lifeMs: number): EnrolmentServiceServer {
  return {
    getAuthority: unary(hub.log, async () => ({ caBundle: authority.bundle })),

    enrol: unary(hub.log, async ({ request }) => {
      checkPublicKey(request.publicKey);
      const agent = await enrol(hub, request);
      hub.log.info({ cluster: agent.cluster }, "agent enrolled");
      return { certificate: await authority.issueAgent(agent, request.publicKey, lifeMs), caBundle: authority.bundle };
    }),

    renew: unary(hub.log, async (call) => {
      const agent = await authenticateAgent(hub, call);
      const { publicKey } = call.request;
      checkPublicKey(publicKey);
      return { certificate: await authority.issueAgent(agent, publicKey, lifeMs), caBundle: authority.bundle };
    }),
  };
}
