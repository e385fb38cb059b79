import { Annotation, Finalizer } from "../../kube/api/keys.ts";
import { WORKS, type Work, type WorkSpec } from "../../kube/api/work.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { MAX_CALL_CONNECTIONS } from "../../kube/client/pools.ts";
import { hashJson } from "../../kube/meta/json.ts";
import { keyOf, type ObjectMeta } from "../../kube/meta/objects.ts";
import { shareParts } from "../../kube/meta/sharing.ts";
import { forEachOrThrow } from "../../kube/meta/timing.ts";
import type { Indexer } from "../../kube/runtime/cache.ts";
import { Controller } from "../../kube/runtime/controller.ts";
import { hasFinalizer } from "../../kube/runtime/finalizers.ts";
import { PartialInformer } from "../../kube/runtime/partial-informer.ts";
import { Precedence } from "../../kube/runtime/precedence.ts";
import { Shares } from "../../kube/runtime/shares.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { unpackedSpec } from "../model/packed-endpoints.ts";
import { causeKeyOf, removalOf } from "../model/removal.ts";
import {
  allUses,
  bindingKeyOf,
  clusterOf,
  isSuppressed,
  type Links,
  linksOf,
  specOf,
  templateOf,
  type WorkEntry,
  workloadNamespaces,
} from "../model/work.ts";
import { kindsIn } from "../model/work-kinds.ts";
import { ENDPOINT_PATIENCE_MS } from "../timings.ts";
import { mayHaveCascaded, type Parent, parentsOf, readParent } from "./cascade.ts";
import { packingCheck } from "./replicas.ts";
import type { HubState, Uses } from "./state.ts";

const KEY = "all";
const PARALLEL_READS = 8;
const PARALLEL_ENDPOINT_WRITES = 4;

type StoredSpec = Pick<WorkEntry, "specJson" | "specHash"> & Links;
type Sources = Pick<HubState, "interpreter" | "contents">;

function linksIn({ interpreter, contents }: Sources, owner: string | undefined, spec: WorkSpec): Links {
  const hash = spec.workload?.content?.hash;
  return linksOf(interpreter, spec, owner && hash ? contents.get(owner, hash) : undefined);
}

function lacksContent({ content, objects }: Links): boolean {
  return content !== undefined && !objects;
}

/** Most Works of one template hold the same spec, so they share one text and one hash. `latest` is by template. */
function storeSpec(hub: Sources, work: Work, held: WorkEntry | undefined, latest: Map<string, StoredSpec>): StoredSpec {
  const spec = unpackedSpec(work);
  // After a restore a generation can come round again, so it alone does not prove the spec unchanged.
  const specJson = JSON.stringify(spec);
  const template = templateOf(work);
  const like = [held, latest.get(template ?? "")];
  // Equal texts spare us the hash. Texts can also differ in nothing but the order of keys, which the API server sorts.
  const specHash = like.find((each) => each?.specJson === specJson)?.specHash ?? hashJson(spec);
  const known = like.find((each) => each?.specHash === specHash);
  if (known && !lacksContent(known)) return known;
  const stored = { specJson, specHash, ...linksIn(hub, template, spec) };
  if (template) latest.set(template, stored);
  return stored;
}

function toEntry(
  hub: Sources,
  work: Work,
  held: WorkEntry | undefined,
  latestSpecs: Map<string, StoredSpec>,
): WorkEntry {
  const { metadata, status } = work;
  metadata.managedFields = undefined;
  // A hand-written Work would otherwise be held twice.
  delete metadata.annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
  const isKnown =
    held && held.metadata.uid === metadata.uid && held.metadata.deletionTimestamp === metadata.deletionTimestamp;
  const isAwaited = metadata.deletionTimestamp && hasFinalizer({ metadata }, Finalizer.work);
  const doubt = isKnown ? held.doubt : isAwaited ? "unchecked" : undefined;
  const { specJson, specHash, uses, livesIn, podsIn, content, objects } = storeSpec(hub, work, held, latestSpecs);
  const entry = { metadata, specJson, specHash, uses, livesIn, podsIn, status, doubt };
  return content === undefined ? entry : { ...entry, content, objects };
}

/** Their labels, annotations and statuses are much alike too. `latest` is by template. */
function shareWithSibling(entry: WorkEntry, latest: Map<string, WorkEntry>): WorkEntry {
  const template = templateOf(entry);
  if (!template) return entry;
  const sibling = latest.get(template);
  shareParts(entry.metadata, sibling?.metadata);
  shareParts(entry.status, sibling?.status);
  latest.set(template, entry);
  return entry;
}

/**
 * On the leader, every Work; on a follower, those of the clusters that it serves. One that is being deleted is in doubt
 * until the API server has shown that this is no accident.
 */
export class WorkCache extends PartialInformer<Work, WorkEntry> {
  /** One group's writes of Works take at most half of the connections, so another's queue for none. */
  readonly writeShares = new Shares(MAX_CALL_CONNECTIONS / 2);
  /** Endpoints can keep an API server busy for good, and each write under way then makes a template's take longer. */
  readonly precedence = new Precedence({ parallel: PARALLEL_ENDPOINT_WRITES, patienceMs: ENDPOINT_PATIENCE_MS });
  readonly mayPackEndpoints: () => Promise<boolean>;

  constructor(hub: Uses<"interpreter" | "contents" | "watches">) {
    const { client, log, watches } = hub;
    const latestSpecs = new Map<string, StoredSpec>();
    const latestEntries = new Map<string, WorkEntry>();
    super(client, WORKS, {
      log,
      watches,
      transform: (work) =>
        shareWithSibling(toEntry(hub, work, this.get(keyOf(work.metadata)), latestSpecs), latestEntries),
    });
    this.mayPackEndpoints = packingCheck(client);
    this.subscribe((after, before) => {
      if (!before || after) return;
      for (const latest of [latestSpecs, latestEntries]) latest.delete(templateOf(before) ?? "");
    }, client.signal);
    // A Work may be heard of before its content.
    hub.contents.subscribe((owner, hash) => {
      const waiting = this.find(byTemplate, owner).filter((work) => work.content === hash && lacksContent(work));
      this.commit(waiting.map((work) => [keyOf(work.metadata), { ...work, ...linksIn(hub, owner, specOf(work)) }]));
    }, client.signal);
    hub.interpreter.subscribe((kind) => {
      latestSpecs.clear();
      this.#relink(hub, kind);
    }, client.signal);
    const checks = new Controller({
      name: "work-deletion",
      workers: 1,
      log,
      reconcile: () => this.#check(client, log),
    });
    this.subscribe((work) => work?.doubt === "unchecked" && checks.add(KEY), client.signal);
    void checks.run(client.signal);
  }

  /** Works out again what the Works with objects of this kind use, since its rules have changed. */
  #relink(hub: Sources, kind: string): void {
    const known = new Map<string, Links>();
    const changes = this.list().flatMap((work): [string, WorkEntry][] => {
      if (!kindsIn(work).includes(kind)) return [];
      const key = `${templateOf(work)}/${work.specHash}`;
      const links = known.get(key) ?? linksIn(hub, templateOf(work), specOf(work));
      known.set(key, links);
      return [[keyOf(work.metadata), { ...work, ...links }]];
    });
    this.commit(changes);
  }

  /** Works that are deleted together share their reads. */
  async #check(client: KubeClient, log: Logger): Promise<void> {
    const unchecked = this.find(byDoubt, "unchecked").map(({ metadata }) => metadata);
    const titleOf = ({ resource, name }: Parent): string => `${resource.kind} ${name}`;
    const parents = new Map(unchecked.flatMap(parentsOf).map((each) => [titleOf(each), each]));
    const read = new Map<string, ObjectMeta | undefined>();
    await forEachOrThrow([...parents], PARALLEL_READS, async ([title, parent]) => {
      read.set(title, await readParent(client, parent));
    });

    const causes = new Set<string>();
    const verdicts = unchecked.flatMap((metadata): [string, WorkEntry][] => {
      const work = this.get(keyOf(metadata));
      if (work?.doubt !== "unchecked" || work.metadata.uid !== metadata.uid) return [];
      const cause = parentsOf(metadata)
        .map(titleOf)
        .find((title) => mayHaveCascaded(read.get(title), metadata));
      if (cause) causes.add(cause);
      return [[keyOf(metadata), { ...work, doubt: cause ? "accident" : undefined }]];
    });
    for (const cause of causes) log.warn({ cause }, "Works went down with it; their objects stay in the members");
    this.commit(verdicts);
  }
}

const byDoubt: Indexer<WorkEntry> = ({ doubt }) => (doubt ? [doubt] : []);

export const byTemplate: Indexer<WorkEntry> = (work) => {
  const identity = templateOf(work);
  return identity ? [identity] : [];
};

export const byFoo: Indexer<WorkEntry> = ({ metadata }) => [metadata.annotations?.[Annotation.foo] ?? []].flat();
export const byBinding: Indexer<WorkEntry> = (work) => [bindingKeyOf(work) ?? []].flat();
export const byUse: Indexer<WorkEntry> = (work) => (isSuppressed(work) ? [] : allUses(work));
export const byHolder: Indexer<WorkEntry> = (work) => (isSuppressed(work) ? [] : work.livesIn);

/** The Works that run pods, as `cluster/namespace`, and as `cluster/` for any namespace. */
export const byWorkloadPlace: Indexer<WorkEntry> = (work) => {
  const namespaces = workloadNamespaces(work);
  return namespaces.length > 0 ? ["", ...namespaces].map((namespace) => `${clusterOf(work)}/${namespace}`) : [];
};

/** The Works that wait to be withdrawn, by the cause that they are counted under. */
export const byCause: Indexer<WorkEntry> = (work) =>
  work.metadata.deletionTimestamp ? [] : [causeKeyOf(removalOf(work)) ?? []].flat();
