import { Annotation, executionNamespace, Label } from "../../kube/api/keys.ts";
import { retentionRecordName } from "../../kube/api/retain.ts";
import type { Resource } from "../../kube/client/resources.ts";
import { hasStatus } from "../../kube/meta/errors.ts";
import { describe, groupKind, type Manifest, type ObjectRef } from "../../kube/meta/objects.ts";
import { Controller } from "../../kube/runtime/controller.ts";
import type { Live } from "../observe/live.ts";
import { type InventoryEntry, retentionRecord, type StoredWork } from "../store/record.ts";
import type { MemberContext } from "./context.ts";
import { lookUp, resourceOf } from "./context.ts";

/**
 * A retained object stays in the member after its Work has gone. The agent keeps a record of it in the store, and the
 * object bears that record's name, from which a lost record is made again.
 */

export const RECORDING = { message: "it is being recorded as retained" } as const;

/** Hands the object to a record of its own. A cluster that is leaving keeps no record, only the mark on the object. */
export async function retainObject(
  { client, store, watches }: MemberContext,
  work: StoredWork,
  { resource, ref, live }: { resource: Resource<Manifest>; ref: ObjectRef; live: Live },
  because: string,
): Promise<typeof RECORDING | undefined> {
  const { uid = "", resourceVersion } = live.metadata;
  const record = retentionRecord(uid, because);
  const labels = { [Label.managed]: work.unjoining ? null : "true" };
  const metadata = { resourceVersion, labels, annotations: { [Annotation.workName]: record.name } };
  const answer = await client.patch(resource, ref, { metadata });
  if (work.unjoining) return undefined;
  (await watches.cacheOf(resource)).absorb(answer);
  const { apiVersion, kind, namespace, name } = ref;
  store.accept(record, [{ apiVersion, kind, namespace, name, uid }]);
  return store.requireRecorded(record.name) ? undefined : RECORDING;
}

/** Whether a record's object is still there, and has not been taken up by a Work again. */
export async function isStillRetained(
  member: MemberContext,
  record: StoredWork,
  entry: InventoryEntry,
): Promise<boolean> {
  const resource = resourceOf(member, entry);
  if (!resource) return member.discovery.confirmServed(entry);
  const live = await lookUp(member, resource, entry);
  return live !== undefined && live.metadata.uid === entry.uid && live.workName === record.name;
}

const REASON = "it was found marked as retained after the agent lost its record";

async function recoverKind({ client, discovery, store, cluster, log }: MemberContext, key: string): Promise<undefined> {
  const [resource] = discovery.versionsOf(key);
  if (!resource) return;
  const { apiVersion, kind } = resource;
  try {
    const selection = { labelSelector: `${Label.managed}=true`, metadataOnly: true };
    for await (const { items } of client.pages(resource, selection)) {
      for (const { metadata } of items) {
        const { namespace, name, uid = "", annotations, deletionTimestamp } = metadata;
        const record = retentionRecordName(uid);
        const isRetainedHere =
          annotations?.[Annotation.workName] === record &&
          annotations[Annotation.workNamespace] === executionNamespace(cluster);
        if (!isRetainedHere || deletionTimestamp || store.get(record)) continue;
        const entry = { apiVersion, kind, namespace, name, uid };
        log.info({ object: describe(entry) }, "found a retained object");
        store.accept(retentionRecord(uid, REASON), [entry]);
      }
    }
  } catch (error) {
    // The agent has retained nothing of a kind that it cannot list.
    if (!hasStatus(error, 403, 404, 405)) throw error;
  }
}

/**
 * Records the retained objects that the store has lost. Each start looks through the kinds that are retained by default,
 * and one with an empty store through every kind. A list that fails is tried again until the agent stops.
 */
export function recoverRetained(member: MemberContext): Promise<void> {
  const { client, discovery, interpreter, store, log } = member;
  const controller = new Controller({
    name: "recovery",
    workers: 1,
    log,
    reconcile: (key) => recoverKind(member, key),
  });
  for (const resource of [...discovery.served.values()].flat()) {
    const { holdsData, holdsOthers } = interpreter.rulesOf(resource);
    if (resource.watchable && (holdsData || holdsOthers || store.size === 0)) controller.add(groupKind(resource));
  }
  return controller.run(client.signal);
}
