import { setTimeout as sleep } from "node:timers/promises";
import type { KubernetesListObject, KubernetesObject } from "@kubernetes/client-node";
import { explain } from "../bootstrap/progress.mjs";
import { type Api, ApiError } from "../fleet/api.ts";

const RETRY_MS = 1000;

interface Follower<T> {
  tend(object: T): Promise<void>;
  /** Called with each full list, before any of it is tended. */
  listed?(objects: readonly T[]): void;
  deleted?(object: T): void;
}

/** Tends every object of a core kind, for ever. The list after each watch retries what failed. */
export async function follow<T extends KubernetesObject>(
  api: Api,
  plural: string,
  follower: Follower<T>,
): Promise<never> {
  const path = `/api/v1/${plural}`;
  const tend = (object: T): Promise<void> =>
    follower.tend(object).catch((error: unknown) => {
      // The object has changed or gone since this event, and the watch will say how.
      if (error instanceof ApiError && (error.status === 404 || error.status === 409)) return;
      console.error(`${plural} ${object.metadata?.namespace}/${object.metadata?.name}: ${explain(error)}`);
    });

  for (;;) {
    try {
      const { items, metadata }: KubernetesListObject<T> = JSON.parse(await api.text("GET", path));
      follower.listed?.(items);
      for (const object of items) await tend(object);
      for await (const { type, object } of api.watch<T>(path, metadata?.resourceVersion ?? "")) {
        if (type === "DELETED") follower.deleted?.(object);
        else await tend(object);
      }
    } catch (error) {
      console.error(`watching ${plural}: ${explain(error)}`);
      await sleep(RETRY_MS);
    }
  }
}
