import { messageOf } from "../../../kube/meta/errors.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { pause } from "../../../kube/meta/timing.ts";
import type { InCluster, LookResponse } from "../../index.ts";
import { readResponse } from "../../look.ts";
import { explained, type Hub, isTransient } from "../connection.ts";
import { warn } from "../output.ts";
import type { Request } from "./request.ts";

export interface Change extends InCluster {
  readonly type: "ADDED" | "MODIFIED" | "DELETED";
}

interface Known {
  /** By UID. Each holds only its name and version. */
  readonly objects: Map<string, Manifest>;
  /** During a snapshot: those that it has yet to show. */
  unseen: Set<string>;
}

const RETRY_MS = 500;

function stubOf({ apiVersion, kind, metadata: { namespace, name, uid, resourceVersion } }: Manifest): Manifest {
  return { apiVersion, kind, metadata: { namespace, name, uid, resourceVersion } };
}

/** Turns a watch's responses into changes. A snapshot that repeats what is known gives none. */
export class Changes {
  readonly #clusters = new Map<string, Known>();

  read(response: LookResponse): { changes: Change[]; error: string } {
    const { cluster, first, synced } = response;
    if (!cluster) return { changes: this.#keepOnly(new Set(response.watched)), error: "" };
    const known = this.#clusters.get(cluster) ?? { objects: new Map<string, Manifest>(), unseen: new Set<string>() };
    this.#clusters.set(cluster, known);
    if (first) known.unseen = new Set(known.objects.keys());

    const { objects, deleted, error } = readResponse(response);
    const changes: Change[] = [];
    const remove = (object: Manifest | undefined): void => {
      if (object && known.objects.delete(object.metadata.uid ?? "")) changes.push({ type: "DELETED", cluster, object });
    };
    // Before the others, since a pod may have been made again under its name.
    deleted.forEach(remove);
    for (const object of objects) {
      const { uid = "", resourceVersion } = object.metadata;
      const before = known.objects.get(uid);
      known.unseen.delete(uid);
      known.objects.set(uid, stubOf(object));
      if (before?.metadata.resourceVersion === resourceVersion) continue;
      changes.push({ type: before ? "MODIFIED" : "ADDED", cluster, object });
    }
    if (synced) for (const uid of known.unseen) remove(known.objects.get(uid));
    return { changes, error };
  }

  #keepOnly(watched: ReadonlySet<string>): Change[] {
    const gone = [...this.#clusters].filter(([cluster]) => !watched.has(cluster));
    for (const [cluster] of gone) this.#clusters.delete(cluster);
    return gone.flatMap(([cluster, { objects }]) =>
      Array.from(objects.values(), (object): Change => ({ type: "DELETED", cluster, object })),
    );
  }
}

/** Yields what there is, and then each change. Once the hub has answered, this outlasts it. */
export async function* followChanges({ api, kube: { signal } }: Hub, request: Request): AsyncGenerator<Change[]> {
  const known = new Changes();
  for (let state: "new" | "connected" | "lost" = "new"; ; await pause(RETRY_MS, signal)) {
    try {
      for await (const response of api.look({ ...request, watch: true }, { signal })) {
        state = "connected";
        const { changes, error } = known.read(response);
        if (error) warn(`${response.cluster}: ${error}`);
        if (changes.length > 0) yield changes;
      }
    } catch (error) {
      if (signal.aborted || state === "new" || !isTransient(error)) throw error;
      if (state === "connected") warn(`reconnecting: ${messageOf(explained(error))}`);
      state = "lost";
    }
  }
}
