import { status } from "@grpc/grpc-js";
import { CLUSTERS, type Cluster } from "../../kube/api/cluster.ts";
import { deleteTokens, type StoredToken, sha256 } from "../../kube/api/join.ts";
import { clusterNameProblem, Finalizer } from "../../kube/api/keys.ts";
import type { Draft, KubeClient } from "../../kube/client/client.ts";
import { isRejection, messageOf } from "../../kube/meta/errors.ts";
import type { EnrolRequest } from "../../proto/towline/v1/enrolment.ts";
import { findToken, markUsed } from "../controllers/clusters/join.ts";
import type { AgentIdentity } from "../pki/identity.ts";
import { Refusal } from "../server/handlers.ts";
import type { Uses } from "../state/state.ts";

export interface Applicant {
  readonly cluster: string;
  readonly memberId: string;
  readonly keyHash: string;
}

/** Why this genuine token does not let this applicant in. `clusters` must hold any with its name or member id. */
export function enrolmentRefusal(
  applicant: Applicant,
  token: Omit<StoredToken, "secret" | "hash">,
  clusters: readonly Cluster[],
  nowMs: number,
): Refusal | undefined {
  const { cluster: name, memberId, keyHash } = applicant;
  const denied = (why: string): Refusal => new Refusal(status.PERMISSION_DENIED, why);
  if (token.cluster !== name) return denied(`the token is for cluster "${token.cluster}", not "${name}"`);
  if (token.usedBy && token.usedBy !== keyHash) return denied("the token has been used already");
  if (!(Date.parse(token.expires) > nowMs)) return denied(`the token expired at ${token.expires}`);

  const named = clusters.find(({ metadata }) => metadata.name === name);
  const sameMember = clusters.find((each) => each !== named && each.spec?.id === memberId);
  const leaving = [named, sameMember].find((each) => each?.metadata.deletionTimestamp);
  if (leaving) return new Refusal(status.UNAVAILABLE, `cluster "${leaving.metadata.name}" is still being unjoined`);
  if (named?.spec?.id && named.spec.id !== memberId) {
    return new Refusal(status.ALREADY_EXISTS, `the name "${name}" is in use by another cluster`);
  }
  return (
    sameMember &&
    new Refusal(status.ALREADY_EXISTS, `this cluster has joined already, as "${sameMember.metadata.name}"`)
  );
}

/**
 * An API server spends much of each write on recording who owns each field, unless the object has no such record. A
 * restarted hub writes every Cluster, so the record is dropped, which only an update can do.
 */
async function createCluster(client: KubeClient, draft: Draft<Cluster>): Promise<Cluster> {
  const created = await client.create(CLUSTERS, draft);
  const untracked = { ...created, metadata: { ...created.metadata, managedFields: [{}] } };
  return client.replace(CLUSTERS, untracked).catch(() => created);
}

/** Throws a Refusal unless the token lets this applicant in. It writes nothing. */
export async function vet(
  { client, clusters }: Uses<"clusters">,
  request: EnrolRequest,
): Promise<{ token: StoredToken; existing: Cluster | undefined; keyHash: string }> {
  const { cluster: name, memberId } = request;
  const problem = clusterNameProblem(name);
  if (problem) throw new Refusal(status.INVALID_ARGUMENT, `the cluster's name ${problem}`);
  if (!/^[\w-]{1,64}$/.test(memberId)) throw new Refusal(status.INVALID_ARGUMENT, "the member id is not a UID");
  const token = await findToken(client, request.token);
  if (!token) throw new Refusal(status.UNAUTHENTICATED, "the token is not one that this hub issued");

  const existing = await client.get(CLUSTERS, { name });
  const known = [...clusters.list().filter(({ metadata }) => metadata.name !== name), ...(existing ? [existing] : [])];
  const keyHash = sha256(request.publicKey);
  const refusal = enrolmentRefusal({ cluster: name, memberId, keyHash }, token, known, Date.now());
  if (refusal) throw refusal;
  return { token, existing, keyHash };
}

/** Redeems a token, and creates or claims the Cluster. Doing it again with the same key changes nothing. */
export async function enrol(hub: Uses<"clusters">, request: EnrolRequest): Promise<AgentIdentity> {
  const { client, clusters } = hub;
  const { cluster: name, memberId, profile } = request;
  const { token, existing, keyHash } = await vet(hub, request);
  if (!token.usedBy) await markUsed(client, token, keyHash);

  // A retry gets the same id. A new token gets another, which revokes every earlier certificate.
  const registrationId = sha256(`${token.hash}/${keyHash}`).slice(0, 32);
  if (existing?.spec?.registrationId !== registrationId) {
    if (existing?.spec?.registrationId) {
      // A retry with an earlier token would otherwise bring its registration back, and revoke this one.
      await deleteTokens(client, (each) => each.cluster === name && each.usedBy !== undefined && each.id !== token.id);
    }
    const { labels, provider, region, zones } = (existing?.spec?.registrationId ? undefined : profile) ?? {};
    const initial = {
      provider: provider || undefined,
      region: region || undefined,
      zones: zones?.length ? zones : undefined,
    };
    const draft = {
      metadata: {
        name,
        finalizers: [Finalizer.cluster],
        ...existing?.metadata,
        labels: { ...labels, ...existing?.metadata.labels },
      },
      spec: { ...initial, ...existing?.spec, id: memberId, registrationId },
    };
    const write = existing ? client.replace(CLUSTERS, draft) : createCluster(client, draft);
    clusters.absorb(
      await write.catch((error: unknown) => {
        throw isRejection(error) ? new Refusal(status.INVALID_ARGUMENT, messageOf(error)) : error;
      }),
    );
  }
  return { cluster: name, registrationId };
}
