import { createPublicKey } from "node:crypto";
import { status } from "@grpc/grpc-js";
import { VERSION } from "../../kube/program/run.ts";
import { RateLimiter } from "../../kube/runtime/rate-limiter.ts";
import type { EnrolmentServiceServer, RenewResponse } from "../../proto/towline/v1/enrolment.ts";
import { watchTokens } from "../controllers/clusters/join.ts";
import type { Authority } from "../pki/authority.ts";
import type { AgentIdentity } from "../pki/identity.ts";
import { authenticateAgent } from "../server/agent-auth.ts";
import { endOf, Refusal, unary } from "../server/handlers.ts";
import type { Uses } from "../state/state.ts";
import type { CaRotation } from "./ca-rotation.ts";
import { enrol, vet } from "./enrolment.ts";

const RENEWALS = { perSecond: 1, burst: 20 };

function tooOften(what: string): Refusal {
  return new Refusal(status.RESOURCE_EXHAUSTED, `a cluster may ${what} at most once a second; try again`);
}

function checkPublicKey(der: Buffer): void {
  try {
    const key = createPublicKey({ key: der, format: "der", type: "spki" });
    if (key.asymmetricKeyDetails?.namedCurve === "prime256v1") return;
  } catch {
    // The same answer as for a key of the wrong type.
  }
  throw new Refusal(status.INVALID_ARGUMENT, "the public key is not a DER-encoded P-256 key");
}

export function enrolmentService(
  hub: Uses<"clusters">,
  authority: Authority,
  rotation: CaRotation,
  lifeMs: number,
): EnrolmentServiceServer {
  const cachedToken = watchTokens(hub);
  const limits = new EnrolmentLimits();
  const renewals = new RateLimiter(RENEWALS);
  // The bundle is read first, so that it names this certificate's signer even if the CA changes meanwhile.
  const certify = async (agent: AgentIdentity, publicKey: Buffer): Promise<RenewResponse> => ({
    caBundle: authority.bundle,
    certificate: await authority.issueAgent(agent, publicKey, lifeMs),
  });

  return {
    getAuthority: unary(hub.log, async () => ({ caBundle: authority.bundle, signature: authority.signature })),

    enrol: unary(hub.log, async ({ request }) => {
      const refusal = limits.refusalOf(cachedToken(request.token)?.id);
      if (refusal) throw refusal;
      checkPublicKey(request.publicKey);
      const agent = await enrol(hub, request);
      hub.log.info({ cluster: agent.cluster }, "agent enrolled");
      return certify(agent, request.publicKey);
    }),

    check: unary(hub.log, async (call) => {
      const { enrolment } = call.request;
      if (enrolment?.token) {
        const refusal = limits.refusalOf(cachedToken(enrolment.token)?.id);
        if (refusal) throw refusal;
        await vet(hub, enrolment);
      } else {
        const { cluster } = await authenticateAgent(hub, call);
        if (hub.clusters.get(cluster)?.spec?.id !== enrolment?.memberId) {
          throw new Refusal(status.FAILED_PRECONDITION, `the name "${cluster}" belongs to another cluster`);
        }
      }
      return { version: VERSION, time: new Date() };
    }),

    renew: unary(hub.log, async (call) => {
      const agent = await authenticateAgent(hub, call);
      if (!renewals.take(agent.cluster)) throw tooOften("renew");
      checkPublicKey(call.request.publicKey);
      return certify(agent, call.request.publicKey);
    }),

    awaitRotation: unary(hub.log, async (call) => {
      const ended = endOf(call);
      // It shares the stream's connection, which outlives many certificates.
      const { cluster } = await authenticateAgent(hub, call, { evenExpired: true });
      if (!renewals.take(`${cluster}/await`)) throw tooOften("ask for the CA");
      await rotation.untilOutdated(cluster, call.request.caFingerprints, ended);
      return {};
    }),
  };
}

const UNKNOWN = { perSecond: 5, burst: 20 };
const A_TOKEN = { perSecond: 1, burst: 10 };
const IN_ALL = { perSecond: 50, burst: 100 };

/**
 * Decides which attempts to enrol may reach the API server. It goes by the token and never by the address, which a
 * whole fleet may share with a stranger.
 */
export class EnrolmentLimits {
  readonly #unknown = new RateLimiter(UNKNOWN);
  readonly #aToken = new RateLimiter(A_TOKEN);
  readonly #inAll = new RateLimiter(IN_ALL);

  /** `id` is that of a token known to be genuine. Any other may be too new for the cache, so a few are looked up. */
  refusalOf(id: string | undefined, nowMs?: number): Refusal | undefined {
    const over = (perSecond: number, what: string): Refusal =>
      new Refusal(status.RESOURCE_EXHAUSTED, `the limit of ${perSecond} a second on ${what} is reached; try again`);
    if (id === undefined) return this.#unknown.take("", nowMs) ? undefined : over(UNKNOWN.perSecond, "unknown tokens");
    if (!this.#aToken.take(id, nowMs)) return over(A_TOKEN.perSecond, "tries of one token");
    return this.#inAll.take("", nowMs) ? undefined : over(IN_ALL.perSecond, "enrolments");
  }
}
