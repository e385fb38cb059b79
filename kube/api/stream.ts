/** What both ends of the agent stream agree on, beside its .proto file. */

export const PROTOCOL_VERSION = 1;
/** A hub serves agents one release older, so this trails PROTOCOL_VERSION by at least a release. */
export const OLDEST_PROTOCOL_VERSION = 1;

/** Every serving certificate of a hub holds this name, so an agent may reach it under any address. */
export const HUB_SERVER_NAME = "towline-hub";

/** Only a backstop: a ping may wait long behind data, so it is a Line (line.ts) that notices a silent peer. */
export const KEEPALIVE_OPTIONS = { "grpc.keepalive_time_ms": 30_000, "grpc.keepalive_timeout_ms": 120_000 } as const;

/**
 * Metadata of a stream that names one term of one agent process. It tells an agent that reconnects from another that
 * holds the same credentials.
 */
export const INSTANCE_KEY = "towline-instance";

/** Present where a hub has called the agent a duplicate, and has not served it since. */
export const DUPLICATE_KEY = "towline-duplicate";
/** Metadata: how many milliseconds ago this agent process last heard from any hub replica. Absent if it never has. */
export const SILENCE_KEY = "towline-silence-ms";

/** Metadata of a call between replicas: the cluster that its channels lead to. */
export const RELAY_CLUSTER_KEY = "towline-cluster";
/** Metadata of a user's call that a replica passes to the leader: who that user is, as JSON. */
export const RELAY_CALLER_KEY = "towline-caller-bin";

const DIGEST_CHUNK = 1_000;

/** Splits a digest into messages. An empty digest is still one message. */
export function chunkDigest<E>(entries: readonly E[]): { entries: E[]; last: boolean }[] {
  const count = Math.max(Math.ceil(entries.length / DIGEST_CHUNK), 1);
  return Array.from({ length: count }, (_, index) => ({
    entries: entries.slice(index * DIGEST_CHUNK, (index + 1) * DIGEST_CHUNK),
    last: index === count - 1,
  }));
}
