import { status } from "@grpc/grpc-js";
import { Carrier, PIECES_CAPABILITY } from "../../kube/api/carrier.ts";
import type { Channel } from "../../kube/api/channel.ts";
import { Channels } from "../../kube/api/channels.ts";
import { type ClusterFacts, MAX_RETAINED_NAMED, type RetainedObject } from "../../kube/api/cluster.ts";
import { EXPORT_FACTS_CAPABILITY } from "../../kube/api/export-facts.ts";
import { executionNamespace } from "../../kube/api/keys.ts";
import type { LinkTimings } from "../../kube/api/link-timings.ts";
import { PROXY_CAPABILITY, ProxyError, type RequestHead } from "../../kube/api/proxy.ts";
import { OLDEST_PROTOCOL_VERSION, PROTOCOL_VERSION } from "../../kube/api/stream.ts";
import { truncate } from "../../kube/meta/errors.ts";
import { isObject, jsonEqual, parseJson } from "../../kube/meta/json.ts";
import { keyOf } from "../../kube/meta/objects.ts";
import { VERSION } from "../../kube/program/run.ts";
import { byNamespace } from "../../kube/runtime/cache.ts";
import { Lane, type Outbox, type Sink } from "../../kube/runtime/outbox.ts";
import { PieceError, type Unfinished } from "../../kube/runtime/pieces.ts";
import {
  type ClusterReport,
  type Digest,
  type ExportFactsReport,
  type ExportReport,
  type ExportVerdict,
  type Hello,
  type RetainedObject as RetainedReport,
  type SlicesWanted,
  SyncRequest,
  SyncResponse,
  type WorkRemoved,
} from "../../proto/towline/v1/agent.ts";
import type { MemberReport } from "../controllers/clusters/status.ts";
import { shareApis } from "../model/api-lists.ts";
import { groupOfWork } from "../model/fairness.ts";
import { isSuppressed } from "../model/work.ts";
import type { AgentIdentity } from "../pki/identity.ts";
import { Refusal } from "../server/handlers.ts";
import type { HubState } from "../state/state.ts";
import { type ContentPorts, ContentSender } from "./content-sender.ts";
import { DefinitionSender, type Parcels } from "./definition-sender.ts";
import { OpenCalls } from "./open-calls.ts";
import type { ReportWriter } from "./report-writer.ts";
import { type WorkPorts, WorkSender } from "./work-sender.ts";

/** The hub as one session sees it. Nothing here can reach another cluster's Works. */
export interface SessionPorts extends ContentPorts, WorkPorts {
  memberId(): string | undefined;
  /** Absent in host mode, which serves no definitions. */
  readonly parcels?: Parcels | undefined;
  onReport(): void;
  onRemoved(removed: WorkRemoved): void;
  onExport(report: ExportReport): void;
  onExportFacts?(report: ExportFactsReport): void;
  /** The agent has been sent our digest, and takes any message from now on. */
  onSynced?(reportsExports: boolean): void;
}

/** Connects a session to its cluster's Works in the cache, and to the writer of their status. */
export function clusterPorts(
  {
    works,
    contents,
    clusters,
    interpreter,
    catalog,
  }: Pick<HubState, "works" | "contents" | "clusters" | "interpreter" | "catalog">,
  reports: ReportWriter,
  cluster: string,
): Omit<SessionPorts, "onReport" | "onExport"> {
  const namespace = executionNamespace(cluster);
  return {
    interpreter,
    works: () => works.find(byNamespace, namespace).filter((work) => !isSuppressed(work)),
    work(name) {
      const work = works.get(keyOf({ namespace, name }));
      return work && !isSuppressed(work) ? work : undefined;
    },
    content: ({ owner, hash }) => contents.packed(owner, hash),
    parcels: catalog?.interpreters.parcels,
    memberId: () => clusters.get(cluster)?.spec?.id,
    isLeaving: () => clusters.get(cluster)?.metadata.deletionTimestamp !== undefined,
    groupOf: ({ metadata }) => groupOfWork(catalog, metadata),
    onStatus: (report) => reports.status(namespace, report),
    onRemoved: (removed) => reports.removed(namespace, removed),
  };
}

function parseFacts(json: Buffer): ClusterFacts {
  try {
    const facts = parseJson(json.toString());
    if (isObject(facts) && Array.isArray(facts.staleApis ?? [])) return facts;
  } catch {
    // The same answer as for JSON of the wrong shape.
  }
  throw new Refusal(status.INVALID_ARGUMENT, "the cluster's facts are malformed");
}

function toRetained({ object, reason }: RetainedReport): RetainedObject | [] {
  return object ? { ...object, namespace: object.namespace || undefined, reason: truncate(reason, 500) } : [];
}

/**
 * The hub's end of one agent's stream. What it sends is a function of the Works now and of what the agent holds.
 *
 * Each end opens with a digest: the agent's lists the Works that it holds, and ours the statuses that we have stored.
 * From then on, a Work that changes in the cache comes to `workChanged`, and work-sender.ts sends it as an order
 * unless the agent holds it already. The agent's status for it comes to `receive`, which passes it to report-writer.ts.
 */
export class Session {
  readonly agent: AgentIdentity;
  readonly namespace: string;
  readonly calls: OpenCalls;
  readonly content: ContentSender;
  /** What the agent last said of its cluster. */
  report: MemberReport | undefined;
  readonly #ports: SessionPorts;
  readonly #carrier: Carrier<SyncResponse, SyncRequest>;
  readonly #outbox: Outbox<SyncResponse>;
  readonly #channels: Channels<SyncResponse>;
  readonly #definitions: DefinitionSender;
  readonly #works: WorkSender;
  #hello: Hello | undefined;
  #toldTimings: LinkTimings | undefined;
  #hasDigest = false;
  #claimed = false;

  /** `inherited` is what the cluster's last stream left `unfinished`. */
  constructor(agent: AgentIdentity, sink: Sink<SyncResponse>, ports: SessionPorts, inherited?: readonly Unfinished[]) {
    this.agent = agent;
    this.namespace = executionNamespace(agent.cluster);
    this.#ports = ports;
    this.#carrier = new Carrier(sink, { sent: SyncResponse, received: SyncRequest }, inherited);
    this.#outbox = this.#carrier.outbox;
    this.calls = new OpenCalls(this.#outbox, (capability) => this.#can(capability));
    this.#channels = new Channels(this.#outbox, (value) => ({ message: { $case: "channels", value } }));
    this.content = new ContentSender(this.#outbox, ports, (name) => this.#works.offer(name));
    this.#definitions = new DefinitionSender(this.#outbox, ports.parcels);
    this.#works = new WorkSender(this.#outbox, ports, {
      content: this.content,
      definitions: this.#definitions,
      can: (capability) => this.#can(capability),
    });
  }

  get claimed(): boolean {
    return this.#claimed;
  }

  get isPaced(): boolean {
    return this.#carrier.isPaced;
  }

  get unfinished(): Unfinished[] {
    return this.#carrier.unfinished;
  }

  get askedTimings(): LinkTimings | undefined {
    return this.#hello?.timings;
  }

  tellTimings(value: LinkTimings): void {
    if (!this.isPaced || jsonEqual(value, this.#toldTimings)) return;
    this.#toldTimings = value;
    this.#outbox.mark("timings", Lane.control, () => [{ message: { $case: "timings", value } }]);
  }

  /** The message to `receive`, if this one is or completes one. Throws a Refusal for a bad piece. */
  unpack(request: SyncRequest): SyncRequest | undefined {
    try {
      return this.#carrier.unpack(request);
    } catch (error) {
      throw error instanceof PieceError ? new Refusal(status.INVALID_ARGUMENT, error.message) : error;
    }
  }

  /** Throws a Refusal where the agent breaks the protocol. */
  receive({ message }: SyncRequest): void {
    if (message?.$case === "hello") this.#greet(message.value);
    else if (!this.#hello) throw new Refusal(status.FAILED_PRECONDITION, "the first message must be a Hello");
    else if (message?.$case === "digest") this.#takeDigest(message.value);
    else if (message?.$case === "definitions") this.#definitions.takeDigest(message.value);
    else if (message?.$case === "cluster") this.#takeReport(message.value, this.#hello);
    // A duplicate must not speak for the cluster. What the true agent says too early, the digests bring up again.
    else if (message?.$case === "status" && this.#claimed) this.#ports.onStatus(this.content.amend(message.value));
    else if (message?.$case === "blobsWanted" && this.#claimed) this.content.ask(message.value, this.isPaced);
    else if (message?.$case === "removed") this.#takeRemoval(message.value);
    else if (message?.$case === "reply") this.calls.receive(message.value);
    else if (message?.$case === "channels") this.#channels.receive(message.value);
    else if (message?.$case === "export" && this.#claimed) this.#ports.onExport(message.value);
    else if (message?.$case === "exportFacts" && this.#claimed) this.#ports.onExportFacts?.(message.value);
  }

  /** The Cluster's status names this replica. Nothing is served before that. */
  claim(): void {
    if (this.#claimed) return;
    this.#claimed = true;
    this.sync();
  }

  /** Sends our digest, and every Work that the agent lacks. */
  sync(): void {
    if (!this.#claimed || !this.#hasDigest) return;
    this.#works.sync();
    this.#ports.onSynced?.(this.#can(EXPORT_FACTS_CAPABILITY));
  }

  workChanged(name: string): void {
    if (this.#claimed && this.#hasDigest) this.#works.workChanged(name);
  }

  definitionsChanged(kind: string): void {
    if (this.#claimed && this.#hasDigest) this.#works.definitionsChanged(kind);
  }

  askForSlices(value: SlicesWanted): void {
    const key = `slices/${value.namespace}/${value.service}`;
    this.#outbox.mark(key, Lane.endpoints, () => [{ message: { $case: "slicesWanted", value } }]);
  }

  tellExporter(value: ExportVerdict): void {
    if (!this.#hasDigest || !this.#can(EXPORT_FACTS_CAPABILITY)) return;
    const key = `verdict/${value.namespace}/${value.service}`;
    this.#outbox.mark(key, Lane.urgent, () => [{ message: { $case: "exportVerdict", value } }]);
  }

  /** Throws a ProxyError where the stream cannot take it. */
  openChannel(request: RequestHead): Channel {
    if (this.#can(PROXY_CAPABILITY)) return this.#channels.open(request);
    throw new ProxyError(501, "the agent is too old to pass requests on; upgrade it, and set proxy.mode in its chart");
  }

  close(): void {
    this.#outbox.close();
    this.calls.close();
    this.#channels.close(new ProxyError(503, "the agent's stream was lost"));
    this.content.close();
  }

  #can(capability: string): boolean {
    return this.#hello?.capabilities.includes(capability) ?? false;
  }

  #greet(hello: Hello): void {
    if (hello.protocol < OLDEST_PROTOCOL_VERSION) {
      const why = `protocol ${hello.protocol} is too old for this hub, which needs ${OLDEST_PROTOCOL_VERSION} or later`;
      throw new Refusal(status.FAILED_PRECONDITION, why);
    }
    if (hello.memberId !== this.#ports.memberId()) {
      throw new Refusal(status.FAILED_PRECONDITION, `the name "${this.agent.cluster}" belongs to another cluster`);
    }
    this.#hello = hello;
    const capabilities = this.#can(PIECES_CAPABILITY) ? [PIECES_CAPABILITY] : [];
    const { arrived } = this.#carrier;
    const value = {
      protocol: PROTOCOL_VERSION,
      capabilities,
      version: VERSION,
      memberId: "",
      timings: undefined,
      arrived,
    };
    this.#outbox.mark("hello", Lane.control, () => [{ message: { $case: "hello", value } }]);
    this.#carrier.agree(hello);
  }

  #takeDigest({ entries, last }: Digest): void {
    this.#works.takeDigest(entries);
    this.#hasDigest ||= last;
    if (last) this.sync();
  }

  #takeReport(report: ClusterReport, hello: Hello): void {
    const { healthy, message, factsJson, orphanCount, orphans, retainedCount, retained } = report;
    const facts = parseFacts(factsJson);
    shareApis(facts);
    const agentVersion = hello.version.slice(0, 64);
    this.report = {
      agentVersion,
      healthy,
      message,
      facts,
      orphans: { count: orphanCount, names: orphans.slice(0, 100) },
      retained: { count: retainedCount, objects: retained.slice(0, MAX_RETAINED_NAMED).flatMap(toRetained) },
    };
    this.#ports.onReport();
  }

  #takeRemoval(removed: WorkRemoved): void {
    this.#works.takeRemoval(removed);
    if (this.#claimed) this.#ports.onRemoved(removed);
  }
}
