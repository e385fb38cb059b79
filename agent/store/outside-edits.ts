import { SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { KubeObject } from "../../kube/meta/objects.ts";
import { lruCache } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { OWN_WRITE_GRACE_MS } from "../timings.ts";
import { STORE_LABEL } from "./format.ts";

/** Versions that a broken watch has skipped never come. Forgetting one costs no more than an audit. */
const MAX_OWN_VERSIONS = 10_000;

/** Notices when someone else changes or deletes a Secret of the store. */
export class OutsideEdits {
  readonly #own = lruCache<true>(MAX_OWN_VERSIONS);

  /** A version that we have written, or have read and checked. */
  markOwn({ metadata }: Pick<KubeObject, "metadata">): void {
    this.#own.set(metadata.resourceVersion ?? "", true);
  }

  /** `inUse` are the names of the Secrets that should exist. It ends with the client's signal. */
  watch(
    client: KubeClient,
    namespace: string,
    log: Logger,
    inUse: ReadonlySet<string>,
    onOutsideEdit: () => void,
  ): void {
    const cache = new Informer(client, SECRETS, { log, namespace, labelSelector: STORE_LABEL, metadataOnly: true });
    const suspect = (isOutsideEdit: () => boolean): void => {
      if (isOutsideEdit())
        setTimeout(() => client.signal.aborted || (isOutsideEdit() && onOutsideEdit()), OWN_WRITE_GRACE_MS).unref();
    };
    const isMissing = (name: string): boolean => inUse.has(name) && !cache.get(`${namespace}/${name}`);
    cache.subscribe((after, before) => {
      if (after) suspect(() => !this.#own.delete(after.metadata.resourceVersion ?? ""));
      else if (before) suspect(() => isMissing(before.metadata.name));
    }, client.signal);
    cache.synced().then(
      () => suspect(() => inUse.values().some(isMissing)),
      () => {},
    );
  }
}
