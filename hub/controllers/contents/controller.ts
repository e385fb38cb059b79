import { Annotation, HUB_NAMESPACE, Label } from "../../../kube/api/keys.ts";
import { shortHash } from "../../../kube/api/names.ts";
import { SECRETS } from "../../../kube/client/builtin.ts";
import { objectPath } from "../../../kube/client/resources.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import type { Indexer } from "../../../kube/runtime/cache.ts";
import { Controller, type Requeue } from "../../../kube/runtime/controller.ts";
import { bundleOf, type ContentSecret, contentRefOf, unusedSinceMs } from "../../model/content.ts";
import { fromSecret } from "../../model/revision.ts";
import type { WorkEntry } from "../../model/work.ts";
import type { Uses } from "../../state/state.ts";
import { CONTENT_GRACE_MS, CONTENT_SWEEP_MS } from "../../timings.ts";
import { contentOfBundle, contentsOfRevision, planCollection } from "./plan.ts";

type Hub = Uses<"caches" | "catalog" | "contents" | "works">;

const KEY = "all";

const byContent: Indexer<WorkEntry> = (work) => {
  const ref = contentRefOf(work);
  return ref ? [`${ref.hash} ${ref.owner}`] : [];
};

const isDue = (secret: ContentSecret): boolean => Date.now() - unusedSinceMs(secret) >= CONTENT_GRACE_MS;

/** Which of one Bundle's contents something names. The API server is asked only if the caches leave any over. */
async function namedContents(hub: Hub, owner: string, secrets: readonly ContentSecret[]): Promise<Set<string>> {
  const { client, works, catalog } = hub;
  const hashes = secrets.flatMap(({ head }) => head?.hash ?? []);
  const named = new Set(hashes.filter((hash) => works.find(byContent, `${hash} ${owner}`).length > 0));
  // Host mode has neither Bundles nor revisions.
  if (!catalog || hashes.every((hash) => named.has(hash))) return named;

  const selection = { namespace: HUB_NAMESPACE, labelSelector: `${Label.revisionOf}=${shortHash(owner)}` };
  const revisions = secrets.some(isDue)
    ? (await client.list(SECRETS, selection)).map(fromSecret)
    : catalog.rollouts.revisionsOf(owner);
  for (const hash of revisions.flatMap(contentsOfRevision)) named.add(hash);
  const target = bundleOf(owner);
  const bundle = target && (await client.get(target.resource, target));
  return bundle ? named.add(contentOfBundle(bundle)) : named;
}

/** Each write holds only for the version that was judged. One that meets another is left to the next sweep. */
async function collect(hub: Hub, owner: string, secrets: readonly ContentSecret[], nowMs: number): Promise<void> {
  const { client, log } = hub;
  const { mark, unmark, remove } = planCollection(secrets, await namedContents(hub, owner, secrets), nowMs);
  const annotate = async ({ metadata }: ContentSecret, since: string | null): Promise<void> => {
    const annotations = { [Annotation.unusedSince]: since };
    await client
      .text({
        method: "PATCH",
        path: objectPath(SECRETS, metadata),
        body: { metadata: { resourceVersion: metadata.resourceVersion, annotations } },
        contentType: "application/merge-patch+json",
        accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
      })
      .catch(ignoring(404, 409));
  };
  for (const secret of unmark) await annotate(secret, null);
  for (const secret of mark) await annotate(secret, new Date(nowMs).toISOString());
  for (const { metadata, head } of remove) {
    const body = { preconditions: { uid: metadata.uid, resourceVersion: metadata.resourceVersion } };
    // A conflict shows that the content is being stored again, so the rest stays too.
    await client.text({ method: "DELETE", path: objectPath(SECRETS, metadata), body }).catch(ignoring(404));
    if (head) log.info({ owner, hash: head.hash }, "collected content that nothing names");
  }
}

async function sweep(hub: Hub): Promise<Requeue | undefined> {
  const { client, caches, catalog, contents } = hub;
  await caches.waitForSync(client.signal, contents, catalog);
  const [secrets, nowMs] = [contents.secrets.list(), Date.now()];
  if (secrets.length === 0) return undefined;
  // A mark can be taken back, but a deletion cannot.
  if (secrets.some(isDue)) await caches.catchUp(client.signal);
  const byOwner = Map.groupBy(secrets, ({ owner }) => owner);
  await forEachOrThrow([...byOwner], 1, ([owner, owned]) => collect(hub, owner, owned, nowMs));
  return { afterMs: CONTENT_SWEEP_MS };
}

/** Deletes the content that no Bundle, Work or stored revision names. */
export function runContentCollector(hub: Hub): Promise<void> {
  const { client, log, contents } = hub;
  const controller = new Controller({ name: "contents", workers: 1, log, reconcile: () => sweep(hub) });
  contents.secrets.subscribe((secret) => {
    if (secret) controller.addAfter(KEY, isDue(secret) ? 0 : CONTENT_SWEEP_MS);
  }, client.signal);
  return controller.run(client.signal);
}
