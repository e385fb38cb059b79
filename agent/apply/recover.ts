import { Annotation, executionNamespace, Label } from "../../kube/api/keys.ts";
import { retentionRecordName } from "../../kube/api/retain.ts";
import { hasStatus } from "../../kube/meta/errors.ts";
import { describe, groupKind } from "../../kube/meta/objects.ts";
import { Controller } from "../../kube/runtime/controller.ts";
import { retentionRecord } from "../store/record.ts";
import type { MemberContext } from "./context.ts";

/** The hub cannot give back the records of retained objects, but each object bears the name of its own. */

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
