/**
 * This folder keeps the agent's stream to the hub. `link.ts` dials and redials, `enrolment.ts` and `renewal.ts` keep its
 * certificate, and a Session speaks on one stream: an order goes into the store, and a changed report goes out.
 */

import { CONTENT_CAPABILITY, type ContentError, type Packed } from "../../kube/api/blobs.ts";
import { Carrier, PIECES_CAPABILITY } from "../../kube/api/carrier.ts";
import { type Acceptor, Channels } from "../../kube/api/channels.ts";
import { MAX_RETAINED_NAMED } from "../../kube/api/cluster.ts";
import { DEFINITIONS_CAPABILITY } from "../../kube/api/definitions.ts";
import { EXPORT_FACTS_CAPABILITY } from "../../kube/api/export-facts.ts";
import type { LinkTimings } from "../../kube/api/link-timings.ts";
import { PROXY_CAPABILITY, ProxyError } from "../../kube/api/proxy.ts";
import { RETAIN_CAPABILITY } from "../../kube/api/retain.ts";
import { chunkDigest, PROTOCOL_VERSION } from "../../kube/api/stream.ts";
import { ACCOUNT_CAPABILITY } from "../../kube/api/work.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { condition } from "../../kube/meta/conditions.ts";
import { compareText, identityOf } from "../../kube/meta/objects.ts";
import { VERSION } from "../../kube/program/run.ts";
import { Lane, type Outbox, type Sink } from "../../kube/runtime/outbox.ts";
import type { Unfinished } from "../../kube/runtime/pieces.ts";
import {
  type Digest,
  type DigestEntry,
  type KindDefinitions,
  SyncRequest,
  SyncResponse,
  type WorkOrder,
} from "../../proto/towline/v1/agent.ts";
import type { Reports } from "../apply/report.ts";
import { type Answerer, CAPABILITIES, Calls } from "../calls/calls.ts";
import { describeOrphan } from "../calls/orphans.ts";
import type { ClusterObserver } from "../observe/cluster.ts";
import { FactsSender, type FactsSource } from "../services/facts-sender.ts";
import { ExportSender, type ExportSource } from "../services/sender.ts";
import { admit } from "../store/admit.ts";
import { lacksContent } from "../store/content.ts";
import type { KeptDefinitions } from "../store/definitions.ts";
import { judgeRetention, sourceOfDeletion } from "../store/deletion.ts";
import type { StoredWork } from "../store/record.ts";
import type { WorkStore } from "../store/store.ts";
import { ContentFetcher } from "./content-fetcher.ts";

/** The rest of the agent, as a stream sees it. */
export interface Member {
  readonly interpreter: Interpreter;
  readonly store: Pick<WorkStore, "get" | "list" | "accept" | "confirm" | "arriving" | "onRetained">;
  readonly reports: Reports;
  readonly observer: Pick<ClusterObserver, "state" | "onChange">;
  readonly exports: ExportSource;
  /** Absent in a simulated member that has no Services. */
  readonly exportFacts?: FactsSource;
  readonly answer: Answerer;
  /** Absent in a simulated member, which has no API server to pass requests to. */
  readonly proxy?: Acceptor;
  /** Absent in a simulated member, which has no custom kinds. */
  readonly definitions?: Pick<KeptDefinitions, "digest" | "take">;
}

export interface Opening {
  /** What to ask the hub for. */
  readonly timings?: LinkTimings | undefined;
  /** What the last stream left `unfinished`. */
  readonly inherited?: readonly Unfinished[];
}

const MAX_ORPHANS_NAMED = 100;

/**
 * An order that is held back counts as had, so that the hub sends it again only once it has changed. One whose content
 * is lost does not, so that it comes again and the content is fetched.
 */
function digestEntry(work: StoredWork): DigestEntry {
  const { uid, generation, hash } = work.heldBack ?? work;
  return { name: work.name, uid, generation, hash: lacksContent(work) && !work.deleting ? "" : hash };
}

/** What the agent holds: any definitions, and then its Works. */
function digestsOf({ store, definitions }: Member): SyncRequest[] {
  const entries = definitions?.digest().map(({ kind, hash }) => ({ name: kind, uid: "", generation: 0, hash })) ?? [];
  const ofWorks = chunkDigest(store.list().map(digestEntry)).map(
    (value): SyncRequest => ({ message: { $case: "digest", value } }),
  );
  return entries.length > 0
    ? [{ message: { $case: "definitions", value: { entries, last: true } } }, ...ofWorks]
    : ofWorks;
}

/** The agent's end of one stream. What it sends is a function of its reports now and of what the hub has stored. */
export class Session {
  readonly #member: Member;
  readonly #carrier: Carrier<SyncRequest, SyncResponse>;
  readonly #outbox: Outbox<SyncRequest>;
  readonly #calls: Calls;
  readonly #channels: Channels<SyncRequest>;
  readonly #fetcher: ContentFetcher;
  /** The Works that the hub knows, each with the status that it has. Undefined until its digest is complete. */
  #hubHas: Map<string, Pick<DigestEntry, "uid" | "hash">> | undefined;
  /** Undefined until the hub has taken up the stream. */
  #exports: ExportSender | undefined;
  #exportFacts: FactsSender | undefined;
  #chunks: DigestEntry[] = [];
  #orphans = new Set<string>();
  /** The Works that this stream has brought an order for. */
  readonly #ordered = new Set<string>();

  constructor(sink: Sink<SyncRequest>, member: Member, memberId: string, { timings, inherited }: Opening = {}) {
    this.#member = member;
    this.#carrier = new Carrier(sink, { sent: SyncRequest, received: SyncResponse }, inherited);
    this.#outbox = this.#carrier.outbox;
    this.#calls = new Calls(this.#outbox, member.answer, () => this.#listOrphans());
    this.#channels = new Channels(this.#outbox, (value) => ({ message: { $case: "channels", value } }), member.proxy);
    this.#fetcher = new ContentFetcher(this.#outbox, member.store, {
      take: (order, content) => this.#takeOrder(order, content),
      fail: (order, error) => this.#reportBadContent(order, error),
    });
    const hello = {
      protocol: PROTOCOL_VERSION,
      capabilities: [
        ...CAPABILITIES,
        RETAIN_CAPABILITY,
        ACCOUNT_CAPABILITY,
        CONTENT_CAPABILITY,
        PIECES_CAPABILITY,
        ...(member.exportFacts ? [EXPORT_FACTS_CAPABILITY] : []),
        ...(member.proxy ? [PROXY_CAPABILITY] : []),
        ...(member.definitions ? [DEFINITIONS_CAPABILITY] : []),
      ],
      version: VERSION,
      memberId,
      timings,
      arrived: this.#carrier.arrived,
    };
    // The digest and the report may be large, so they wait for the hub's Hello, which says whether it takes pieces.
    this.#carrier.hold();
    this.#outbox.mark("hello", Lane.control, () => [{ message: { $case: "hello", value: hello } }]);
    this.#outbox.mark("digest", Lane.control, () => digestsOf(member));
    this.#reportCluster();
    member.observer.onChange = () => this.#reportCluster();
    member.store.onRetained = () => this.#reportCluster();
    member.reports.onChange = (name) => this.#reportWork(name);
    member.reports.onRemoved = (name, uid) => this.#reportRemoval(name, uid);
  }

  /** Whether the hub has taken up the stream. */
  get isSynced(): boolean {
    return this.#hubHas !== undefined;
  }

  get isPaced(): boolean {
    return this.#carrier.isPaced;
  }

  get unfinished(): Unfinished[] {
    return this.#carrier.unfinished;
  }

  /** Returns the message that this one was or completed, if any. Throws a PieceError for a bad piece. */
  receive(response: SyncResponse): SyncResponse["message"] {
    const message = this.#carrier.unpack(response)?.message;
    if (message?.$case === "hello") this.#carrier.agree(message.value);
    else if (message?.$case === "digest") this.#takeDigest(message.value);
    else if (message?.$case === "definitions") this.#takeDefinitions(message.value);
    else if (message?.$case === "work") this.#fetcher.offer(message.value);
    else if (message?.$case === "blobPieces") this.#fetcher.receive(message.value);
    else if (message?.$case === "slicesWanted") this.#exports?.resend(message.value);
    else if (message?.$case === "exportVerdict") this.#exportFacts?.receive(message.value);
    else if (message?.$case === "call") this.#calls.start(message.value);
    else if (message?.$case === "progress") this.#calls.progress(message.value);
    else if (message?.$case === "channels") this.#channels.receive(message.value);
    return message;
  }

  close(): void {
    this.#outbox.close();
    this.#calls.close();
    this.#channels.close(new ProxyError(503, "the stream to the hub was lost"));
  }

  #takeDigest({ entries, last }: Digest): void {
    this.#chunks.push(...entries);
    if (!last) return;
    const known = new Map(this.#chunks.splice(0).map((entry) => [entry.name, entry]));
    const orphans = new Set<string>();
    this.#hubHas = known;
    this.#fetcher.keepOnly(known);
    if (this.#member.exportFacts) this.#exportFacts ??= new FactsSender(this.#outbox, this.#member.exportFacts);
    this.#exports ??= new ExportSender(this.#outbox, this.#member.exports);
    for (const { name, uid, generation, heldBack, retainedBecause } of this.#member.store.list()) {
      if (retainedBecause) continue;
      const entry = known.get(name);
      // A Work that the hub does not know is kept, and repaired, until someone says otherwise.
      if (!entry) orphans.add(name);
      else if (entry.uid === uid && entry.generation === generation && !heldBack) this.#member.store.confirm(name);
      this.#reportWork(name);
    }
    const changed = orphans.symmetricDifference(this.#orphans).size > 0;
    this.#orphans = orphans;
    if (changed) this.#reportCluster();
  }

  #takeDefinitions({ kind, hash, json }: KindDefinitions): void {
    this.#member.definitions?.take(kind, hash, json.toString());
  }

  #takeOrder({ specJson, reported, retention, ...head }: WorkOrder, content: Packed | undefined): void {
    const { store, interpreter } = this.#member;
    const { name, uid } = head;
    const objects = reported.map((object) => ({ ...object, namespace: object.namespace || undefined }));
    const hubKnows = { objects, afterAbsence: !this.#ordered.has(name) };
    const [held, offered] = [store.get(name), { specJson: specJson.toString(), content }];
    const stays =
      retention && judgeRetention(interpreter, retention, sourceOfDeletion(offered, held), held?.inventory ?? objects);
    const order = admit(interpreter, held, { ...head, ...offered, retention: stays, hubKnows });
    if (order) this.#ordered.add(name);
    if (!order) {
      // The stand-in may go. What we hold is still an orphan.
      this.#reportRemoval(name, uid);
      if (!store.get(name)?.retainedBecause) this.#orphans.add(name);
      this.#reportCluster();
      return;
    }
    if (this.#hubHas?.get(name)?.uid !== uid) {
      this.#hubHas?.set(name, { uid, hash: "" });
      // A restored Work may give the same report as before, which would otherwise never be sent.
      this.#reportWork(name);
    }
    if (this.#orphans.delete(name)) this.#reportCluster();
    store.accept(order.deleting ? { ...order, ...sourceOfDeletion(order, held) } : order, objects);
  }

  /** The order is not taken, and comes again with the next stream. */
  #reportBadContent({ name, uid, generation }: WorkOrder, { message }: ContentError): void {
    const applied = condition("Applied", false, "ContentInvalid", `The Work's content cannot be used: ${message}.`);
    const statusJson = Buffer.from(
      JSON.stringify({ conditions: [{ ...applied, observedGeneration: generation }], manifestStatuses: [] }),
    );
    this.#outbox.mark(`work/${name}`, Lane.urgent, () => [
      { message: { $case: "status", value: { name, uid, statusJson } } },
    ]);
  }

  #listOrphans(): StoredWork[] {
    if (!this.isSynced) throw new Error("the agent has only just connected; try again");
    const orphans = [...this.#orphans].sort(compareText).flatMap((name) => this.#member.store.get(name) ?? []);
    return [...orphans, ...this.#listRetained()];
  }

  #listRetained(): StoredWork[] {
    const identity = ({ inventory }: StoredWork): string => inventory.map(identityOf).join();
    const records = this.#member.store.list().filter(({ retainedBecause }) => retainedBecause);
    return records.sort((a, b) => compareText(identity(a), identity(b)));
  }

  #reportWork(name: string): void {
    const lane = this.#hubHas?.get(name)?.hash ? Lane.urgent : Lane.bulk;
    const make = (): SyncRequest[] => {
      const report = this.#member.reports.get(name);
      const stored = this.#hubHas?.get(name);
      if (!report || stored?.uid !== report.uid || stored.hash === report.hash) return [];
      this.#hubHas?.set(name, { uid: report.uid, hash: report.hash });
      return [{ message: { $case: "status", value: { name, uid: report.uid, statusJson: Buffer.from(report.json) } } }];
    };
    this.#outbox.mark(
      `work/${name}`,
      lane,
      make,
      this.#member.reports.get(name)?.json.length,
      this.#member.store.get(name)?.group,
    );
  }

  #reportRemoval(name: string, uid: string): void {
    this.#ordered.delete(name);
    if (this.#hubHas?.get(name)?.uid === uid) this.#hubHas.delete(name);
    if (this.#orphans.delete(name)) this.#reportCluster();
    this.#outbox.after(`work/${name}`, () =>
      this.#outbox.mark(`removed/${uid}`, Lane.bulk, () => [{ message: { $case: "removed", value: { name, uid } } }]),
    );
  }

  #reportCluster(): void {
    this.#outbox.mark("cluster", Lane.control, () => {
      const { state } = this.#member.observer;
      if (!state) return [];
      const retained = this.#listRetained();
      const value = {
        healthy: state.problem === undefined,
        message: state.problem ?? "",
        factsJson: Buffer.from(JSON.stringify(state.facts)),
        orphanCount: this.#orphans.size,
        orphans: [...this.#orphans].sort(compareText).slice(0, MAX_ORPHANS_NAMED),
        retainedCount: retained.length,
        retained: retained
          .slice(0, MAX_RETAINED_NAMED)
          .map(describeOrphan)
          .map(({ objects, retainedBecause }) => ({ object: objects[0], reason: retainedBecause })),
      };
      return [{ message: { $case: "cluster", value } }];
    });
  }
}
