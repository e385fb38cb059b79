import { status } from "@grpc/grpc-js";
import { Annotation } from "../../../kube/api/keys.ts";
import { bundleOf, type ContentSecret, unusedSinceMs } from "../../model/content.ts";
import { Refusal } from "../../server/handlers.ts";
import { CONTENT_GRACE_MS, CONTENT_SWEEP_MS } from "../../timings.ts";

/** What uploads may take of the hub before any Bundle names them. All sizes are compressed. */

const MIB = 2 ** 20;
/** For one namespace, and for all ClusterBundles together. */
export const MAX_UNNAMED = { bytes: 128 * MIB, secrets: 5_000 } as const;
/** In the memory of one replica. */
export const MAX_UNDER_WAY = { bytesOfAll: 256 * MIB, bytesOfUser: 96 * MIB } as const;
/** What an upload counts as before it has sent anything, for the tables that it needs. */
const OPENING_BYTES = MIB;

/** Throws a Refusal unless there is room for these Secrets, beside those that the collector has not found in use. */
export function requireRoom(
  stored: readonly ContentSecret[],
  namespace: string | undefined,
  addedBytes: readonly number[],
  nowMs: number,
): void {
  const isUnnamed = (secret: ContentSecret): boolean =>
    !Number.isNaN(unusedSinceMs(secret)) ||
    nowMs - Date.parse(secret.metadata.annotations?.[Annotation.storedAt] ?? "") < 2 * CONTENT_SWEEP_MS;
  const unnamed = stored.filter((secret) => isUnnamed(secret) && bundleOf(secret.owner)?.namespace === namespace);
  const sizes = [...unnamed.map(({ bytes }) => bytes), ...addedBytes];
  const total = sizes.reduce((sum, bytes) => sum + bytes, 0);
  if (addedBytes.length === 0 || (sizes.length <= MAX_UNNAMED.secrets && total <= MAX_UNNAMED.bytes)) return;
  const whose = namespace ? `namespace "${namespace}"` : "ClusterBundles";
  throw new Refusal(
    status.RESOURCE_EXHAUSTED,
    `new and unused content of ${whose} may take at most ${MAX_UNNAMED.bytes / MIB} MiB in ${MAX_UNNAMED.secrets} ` +
      `Secrets; unused content goes after ${CONTENT_GRACE_MS / 60_000} minutes, so try again later`,
  );
}

/** The uploads that one replica is receiving. */
export class UploadsUnderWay {
  readonly #uploads = new Set<{ readonly user: string; bytes: number }>();

  /** `task` calls `count` before it keeps more bytes, which throws a Refusal where there is no room. */
  async run(user: string, task: (count: (bytes: number) => void) => Promise<void>): Promise<void> {
    const upload = { user, bytes: 0 };
    const count = (bytes: number): void => {
      upload.bytes += bytes;
      const sum = (all: readonly (typeof upload)[]): number => all.reduce((total, each) => total + each.bytes, 0);
      const [all, { bytesOfAll, bytesOfUser }] = [[...this.#uploads], MAX_UNDER_WAY];
      if (sum(all) <= bytesOfAll && sum(all.filter((each) => each.user === user)) <= bytesOfUser) return;
      const limit = `uploads under way may hold ${bytesOfAll / MIB} MiB, and one user's ${bytesOfUser / MIB} MiB`;
      throw new Refusal(status.RESOURCE_EXHAUSTED, `${limit}; try again`);
    };
    this.#uploads.add(upload);
    try {
      count(OPENING_BYTES);
      await task(count);
    } finally {
      this.#uploads.delete(upload);
    }
  }
}
