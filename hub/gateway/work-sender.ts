import { status } from "@grpc/grpc-js";
import { Counter } from "prom-client";
import { DEFINITIONS_CAPABILITY } from "../../kube/api/definitions.ts";
import { RETAIN_CAPABILITY } from "../../kube/api/retain.ts";
import { chunkDigest } from "../../kube/api/stream.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { isNewer } from "../../kube/runtime/informer.ts";
import { Lane, type Outbox } from "../../kube/runtime/outbox.ts";
import type { DigestEntry, SyncResponse, WorkRemoved } from "../../proto/towline/v1/agent.ts";
import type { WorkEntry } from "../model/work.ts";
import { kindsIn } from "../model/work-kinds.ts";
import { Refusal } from "../server/handlers.ts";
import type { ContentSender } from "./content-sender.ts";
import type { DefinitionSender } from "./definition-sender.ts";
import { isHeld, isUrgent, orderHead, reportedObjects, specFor, statusDigestEntry } from "./orders.ts";

/** One cluster's Works, as the hub has them now. */
export interface WorkPorts {
  readonly interpreter: Interpreter;
  works(): readonly WorkEntry[];
  work(name: string): WorkEntry | undefined;
  isLeaving(): boolean;
  /** Groups of Works take turns on the stream, and at the agent. */
  groupOf?(work: WorkEntry): string;
}

/** What else on the same stream an order depends on. */
interface Stream {
  readonly content: ContentSender;
  readonly definitions: DefinitionSender;
  /** Whether the agent has stated this capability. */
  readonly can: (capability: string) => boolean;
}

const MAX_DIGEST_ENTRIES = 200_000;

const ordersSent = new Counter({ name: "towline_work_orders_total", help: "Works that this replica sent to agents." });

/** Sends one agent the Works that it lacks, and our digest. Its session says when the stream is ready for them. */
export class WorkSender {
  readonly #outbox: Outbox<SyncResponse>;
  readonly #ports: WorkPorts;
  readonly #content: ContentSender;
  readonly #definitions: DefinitionSender;
  readonly #can: Stream["can"];
  /** The Works that the agent holds, or has been sent, by name. */
  readonly #held = new Map<string, DigestEntry>();
  /** The resource version at which each Work was last looked at. */
  readonly #versions = new Map<string, string | undefined>();

  constructor(outbox: Outbox<SyncResponse>, ports: WorkPorts, { content, definitions, can }: Stream) {
    this.#outbox = outbox;
    this.#ports = ports;
    this.#content = content;
    this.#definitions = definitions;
    this.#can = can;
  }

  /** Takes one part of the agent's digest. Throws a Refusal where the whole is too long. */
  takeDigest(entries: readonly DigestEntry[]): void {
    for (const entry of entries) this.#held.set(entry.name, entry);
    if (this.#held.size > MAX_DIGEST_ENTRIES) {
      throw new Refusal(status.RESOURCE_EXHAUSTED, `a digest may list at most ${MAX_DIGEST_ENTRIES} Works`);
    }
  }

  takeRemoval(removed: WorkRemoved): void {
    if (this.#held.get(removed.name)?.uid === removed.uid) this.#held.delete(removed.name);
  }

  sync(): void {
    this.#sendDigest();
    for (const { metadata } of this.#ports.works()) this.offer(metadata.name);
  }

  workChanged(name: string): void {
    const work = this.#ports.work(name);
    // A Work that vanished with no word from the agent is no order to delete: the digest tells the agent that it is
    // orphaned. One that went back in time took its status along, and the digest has the agent send that again.
    // Either way, it must not overtake an order for the Work that is still leaving.
    if (work ? isNewer(this.#versions.get(name), work.metadata.resourceVersion) : this.#held.has(name))
      this.#outbox.after(`work/${name}`, () => this.#sendDigest());
    if (work) this.offer(name);
    else {
      this.#versions.delete(name);
      this.#content.forget(name);
    }
  }

  definitionsChanged(kind: string): void {
    const judged = this.#ports.works().filter((work) => kindsIn(work).includes(kind));
    // What we said in an older agent's place may no longer hold, and the digest has it send its own status again.
    if (judged.length > 0 && !this.#can(DEFINITIONS_CAPABILITY)) this.#sendDigest();
    for (const { metadata } of judged) this.offer(metadata.name);
  }

  /** The order is built only when the stream has room for it, so a slow agent gets just the latest. */
  offer(name: string): void {
    const offered = this.#ports.work(name);
    const group = (offered && this.#ports.groupOf?.(offered)) || undefined;
    this.#versions.set(name, offered?.metadata.resourceVersion);
    const takesDefinitions = this.#can(DEFINITIONS_CAPABILITY);
    if (offered && takesDefinitions) this.#definitions.offerFor(offered);
    // Endpoints, and a change to what is running, go ahead of a backlog of new Works. Those two take turns, as groups.
    const lane = isUrgent(offered) || this.#held.has(name) ? Lane.urgent : Lane.bulk;
    const make = (): SyncResponse[] => {
      const work = this.#ports.work(name);
      const head = work && orderHead(this.#ports.interpreter, work, this.#ports.isLeaving());
      if (!head) return [];
      const isSent = isHeld(head, this.#held.get(name));
      const refusal = takesDefinitions ? undefined : this.#definitions.refusalFor(work);
      if (this.#content.withholds(work, { isSent, refusal, can: this.#can }) || isSent) return [];
      const reported = reportedObjects(work);
      this.#held.set(name, { name, uid: head.uid, generation: head.generation, hash: head.hash });
      ordersSent.inc();
      const specJson = Buffer.from(specFor(this.#ports.interpreter, work, head, this.#can(RETAIN_CAPABILITY)));
      return [{ message: { $case: "work", value: { ...head, reported, specJson, group } } }];
    };
    this.#outbox.mark(`work/${name}`, lane, make, offered?.specJson.length, group);
  }

  #sendDigest(): void {
    this.#outbox.mark("digest", Lane.control, () => {
      // What this digest omits is orphaned. If a restore brings it back unchanged, only an order will tell the agent.
      for (const entry of this.#held.values()) {
        if (!this.#ports.work(entry.name)) this.#held.set(entry.name, { ...entry, hash: "" });
      }
      const chunks = chunkDigest(this.#ports.works().map(statusDigestEntry));
      return chunks.map((value) => ({ message: { $case: "digest", value } }));
    });
  }
}
