import { SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { KubeObject } from "../../kube/meta/objects.ts";
import { lruCache } from "../../kube/runtime/cache.ts";
import { Informer } from "../../kube/runtime/informer.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { STORE_LABEL } from "./format.ts";

/** The watch can bring a write of ours before its answer does. */
const ANSWER_MS = 1_000;
/** Versions that a broken watch has skipped never come. Forgetting one costs no more than an audit. */
const MAX_OWN_VERSIONS = 10_000;

/** Notices when someone else changes or deletes a Secret of the store. */
export class Intrusions {
  readonly #own = lruCache<true>(MAX_OWN_VERSIONS);

  /** A version that we have written, or have read and checked. */
  vouchFor({ metadata }: Pick<KubeObject, "metadata">): void {
    this.#own.set(metadata.resourceVersion ?? "", true);
  }

  /** `inUse` are the names of the Secrets that should exist. It ends with the client's signal. */
  watch(client: KubeClient, namespace: string, log: Logger, inUse: ReadonlySet<string>, onIntrusion: () => void): void {
    const cache = new Informer(client, SECRETS, { log, namespace, labelSelector: STORE_LABEL, metadataOnly: true });
    const suspect = (isIntrusion: () => boolean): void => {
      if (isIntrusion()) setTimeout(() => client.signal.aborted || (isIntrusion() && onIntrusion()), ANSWER_MS).unref();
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
