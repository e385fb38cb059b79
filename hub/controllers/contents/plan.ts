import { toContent } from "../../../kube/api/content.ts";
import { dig, digObjects, parseJson } from "../../../kube/meta/json.ts";
import { type ContentSecret, unusedSinceMs } from "../../model/content.ts";
import { type Revision, unpack } from "../../model/revision.ts";
import { CONTENT_GRACE_MS } from "../../timings.ts";

/** What to do with one Bundle's Secrets. */
export interface Collection {
  readonly mark: ContentSecret[];
  readonly unmark: ContentSecret[];
  /** Heads come first, so that none is left without its chunks. */
  readonly remove: ContentSecret[];
}

/** The hash of the content that a Bundle names, or holds inline. */
export function contentOfBundle(bundle: unknown): string {
  const named = dig(bundle, "spec", "content");
  return typeof named === "string" ? named : toContent(digObjects(bundle, "spec", "manifests")).hash;
}

const contentsByRevision = new WeakMap<Revision, string[]>();

/** The contents that a rollback to this revision would need. */
export function contentsOfRevision(revision: Revision): string[] {
  const read = (): string[] => {
    const source = unpack(revision);
    const versions = source && "found" in source ? source.found : [source ?? []].flat();
    return versions.map(({ manifestJson }) => contentOfBundle(parseJson(manifestJson)));
  };
  const hashes = contentsByRevision.get(revision) ?? read();
  contentsByRevision.set(revision, hashes);
  return hashes;
}

/**
 * A Secret that no `named` content needs is marked, and goes once that mark is a grace period old. The mark is stored,
 * so a new leader goes on from there, and storing the content again takes it off.
 */
export function planCollection(
  secrets: readonly ContentSecret[],
  named: ReadonlySet<string>,
  nowMs: number,
): Collection {
  const isMarked = (secret: ContentSecret): boolean => !Number.isNaN(unusedSinceMs(secret));
  const isExpired = (secret: ContentSecret): boolean => nowMs - unusedSinceMs(secret) >= CONTENT_GRACE_MS;
  const withChunks = (heads: readonly ContentSecret[]): Set<string> =>
    new Set(heads.flatMap(({ metadata, head }) => (head ? [metadata.name, ...head.chunks] : [])));
  const needed = withChunks(secrets.filter(({ head }) => head && named.has(head.hash)));
  const inGrace = withChunks(secrets.filter((secret) => !isExpired(secret)));
  const unneeded = secrets.filter(({ metadata }) => !needed.has(metadata.name));
  return {
    mark: unneeded.filter((secret) => !isMarked(secret)),
    unmark: secrets.filter((secret) => needed.has(secret.metadata.name) && isMarked(secret)),
    remove: unneeded
      .filter((secret) => isExpired(secret) && !inGrace.has(secret.metadata.name))
      .sort((a, b) => Number(!a.head) - Number(!b.head)),
  };
}
