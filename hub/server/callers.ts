import { hash } from "node:crypto";
import type { PeerCertificate } from "node:tls";
import { type ServerUnaryCall, status } from "@grpc/grpc-js";
import { LRUCache } from "lru-cache";
import { RELAY_CALLER_KEY } from "../../kube/api/stream.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { type ObjectName, splitApiVersion } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import { RateLimiter } from "../../kube/runtime/rate-limiter.ts";
import type { Authority } from "../pki/authority.ts";
import { REAUTHORIZE_MS, REVIEW_LIFE_MS } from "../timings.ts";
import { Refusal } from "./handlers.ts";
import type { Signers } from "./signers.ts";

export interface User {
  readonly username: string;
  readonly uid?: string;
  readonly groups: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

/** A right, as a SubjectAccessReview names it. Without a namespace it is asked for in all of them. */
export interface Attributes {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly subresource?: string | undefined;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/** The right to do `verb` to a kind's objects. */
export function access(
  verb: string,
  { apiVersion, plural }: Pick<Resource, "apiVersion" | "plural">,
  { namespace, name }: Partial<ObjectName> = {},
): Attributes {
  return { verb, group: splitApiVersion(apiVersion).group, resource: plural, namespace: namespace || undefined, name };
}

export type UserCall = Pick<ServerUnaryCall<unknown, unknown>, "getAuthContext" | "metadata">;

const REVIEWS_KEPT = 2_000;
/** A user who was quiet may make this many seconds' calls at once. */
const BURST_SECONDS = 5;
/** Anyone can send a token, and must not thereby crowd out the hub's own requests. */
const MAX_TOKEN_REVIEWS = 64;

function unauthenticated(why: string): Refusal {
  return new Refusal(status.UNAUTHENTICATED, why);
}

/** As the API server reads a subject. Node gives a list for a name that occurs twice. */
function userOf({ subject }: PeerCertificate): User | undefined {
  const username = [subject?.CN ?? []].flat().at(-1);
  return username ? { username, groups: [subject.O ?? [], "system:authenticated"].flat() } : undefined;
}

function describeRight({ verb, group, resource, subresource, namespace, name }: Attributes): string {
  const kind = `${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ""}`;
  const where = namespace ? `in namespace "${namespace}"` : "at the cluster scope";
  return `${verb} ${kind}${name ? ` "${name}"` : ""} ${where}`;
}

/** Recent answers. Those who ask at once share one request, a failure is not kept, and neither is a question's text. */
export function reviewCache<T>(lifeMs: number, max: number): (question: string, ask: () => Promise<T>) => Promise<T> {
  const answers = new LRUCache<string, Promise<T>>({ max, ttl: lifeMs, ttlResolution: 0, perf: performance });
  return (question, ask) => {
    const key = hash("sha256", question, "base64");
    const known = answers.get(key);
    if (known) return known;
    const answer = ask();
    answers.set(key, answer);
    answer.catch(() => answers.delete(key));
    return answer;
  };
}

/** Who a caller is and what they may do, in the judgement of the hub's API server. */
export class Callers {
  readonly #client: KubeClient;
  readonly #signers: Signers;
  readonly #tokens = reviewCache<User | undefined>(REVIEW_LIFE_MS, REVIEWS_KEPT);
  readonly #rights = reviewCache<boolean>(REVIEW_LIFE_MS, REVIEWS_KEPT);
  readonly #callsPerSecond: number;
  readonly #calls: RateLimiter;
  readonly #authority: Pick<Authority, "isReplica">;
  /** A call counts once, at the replica that its user has reached. */
  readonly #counted = new WeakSet<UserCall>();
  readonly #relayed = new WeakMap<UserCall, User>();
  #tokenReviews = 0;

  constructor(client: KubeClient, signers: Signers, authority: Pick<Authority, "isReplica">, callsPerSecond: number) {
    this.#authority = authority;
    this.#client = client;
    this.#signers = signers;
    this.#callsPerSecond = callsPerSecond;
    this.#calls = new RateLimiter({ perSecond: callsPerSecond, burst: callsPerSecond * BURST_SECONDS });
  }

  /** Counts the call against its user. Rejects with UNAUTHENTICATED or RESOURCE_EXHAUSTED. */
  async authenticate(call: UserCall): Promise<User> {
    const user = await this.#identify(call);
    if (this.isRelayed(call) || this.#counted.has(call) || this.#calls.take(user.username)) {
      this.#counted.add(call);
      return user;
    }
    const limit = `user "${user.username}" may make at most ${this.#callsPerSecond} calls a second`;
    throw new Refusal(status.RESOURCE_EXHAUSTED, `${limit}; try again`);
  }

  /** Whether another replica has passed the call on. That one vouches for the user, and ends the call once it cannot. */
  isRelayed(call: UserCall): boolean {
    return this.#vouchedFor(call) !== undefined;
  }

  #vouchedFor(call: UserCall): User | undefined {
    const [named] = call.metadata.get(RELAY_CALLER_KEY);
    // The answer is kept, since a watch outlasts the replica's certificate.
    if (named && !this.#relayed.has(call) && this.#authority.isReplica(call.getAuthContext().sslPeerCertificate?.raw)) {
      this.#relayed.set(call, JSON.parse(named.toString()));
    }
    return this.#relayed.get(call);
  }

  /** A valid certificate goes before a token, as at the API server. */
  async #identify(call: UserCall): Promise<User> {
    const vouched = this.#vouchedFor(call);
    if (vouched) return vouched;
    const certificate = call.getAuthContext().sslPeerCertificate;
    const holder = certificate && this.#signers.holderOf(certificate);
    // A connection can outlive the certificate that opened it.
    const byCertificate =
      certificate && holder === "user" && Date.parse(certificate.valid_to) >= Date.now() && userOf(certificate);
    if (byCertificate) return byCertificate;

    const token = /^bearer +(\S+) *$/i.exec(String(call.metadata.get("authorization")[0] ?? ""))?.[1];
    if (!token) {
      throw unauthenticated(
        holder === "agent"
          ? "an agent's certificate does not open this call"
          : "this call needs a bearer token, or a valid client certificate that the hub's API server trusts",
      );
    }
    const byToken = await this.#tokens(token, () => this.#reviewToken(token));
    if (!byToken) throw unauthenticated("the hub's API server does not accept this token");
    return byToken;
  }

  may({ username, uid, groups, extra }: User, attributes: Attributes): Promise<boolean> {
    const spec = { user: username, uid, groups, extra, resourceAttributes: attributes };
    return this.#rights(JSON.stringify(spec), async () => {
      const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
      return (await this.#review<{ allowed?: boolean }>(path, spec)).allowed === true;
    });
  }

  /** Rejects with PERMISSION_DENIED. */
  async require(user: User, attributes: Attributes): Promise<void> {
    if (await this.may(user, attributes)) return;
    throw new Refusal(status.PERMISSION_DENIED, `user "${user.username}" may not ${describeRight(attributes)}`);
  }

  /**
   * For a long stream. Rejects once the call's credential or one of the rights is lost, or `check` rejects. Resolves
   * when `signal` ends.
   */
  async keepChecking(
    call: UserCall,
    rights: readonly Attributes[],
    signal: AbortSignal,
    check?: (user: User) => Promise<void>,
  ): Promise<void> {
    for (await pause(REAUTHORIZE_MS, signal); !signal.aborted; await pause(REAUTHORIZE_MS, signal)) {
      const user = await this.#identify(call);
      for (const right of rights) await this.require(user, right);
      await check?.(user);
    }
  }

  async #reviewToken(token: string): Promise<User | undefined> {
    if (!this.#client.server.startsWith("https:")) {
      throw unauthenticated("the hub reaches its API server without TLS, and so passes no token on to it");
    }
    if (this.#tokenReviews >= MAX_TOKEN_REVIEWS) {
      throw new Refusal(status.RESOURCE_EXHAUSTED, `${MAX_TOKEN_REVIEWS} tokens are being checked already; try again`);
    }
    this.#tokenReviews++;
    try {
      const path = "/apis/authentication.k8s.io/v1/tokenreviews";
      const { authenticated, user } = await this.#review<{ authenticated?: boolean; user?: User }>(path, { token });
      return authenticated && user ? { ...user, groups: user.groups ?? [] } : undefined;
    } finally {
      this.#tokenReviews--;
    }
  }

  async #review<Status>(path: string, spec: object): Promise<Status> {
    return (await this.#client.request<{ status: Status }>({ method: "POST", path, body: { spec } })).status;
  }
}
