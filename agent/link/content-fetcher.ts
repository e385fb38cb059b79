import { crc32 } from "node:zlib";
import { ContentError, Gathering, MAX_MANIFEST_BYTES, type Packed } from "../../kube/api/blobs.ts";
import { Lane, type Outbox } from "../../kube/runtime/outbox.ts";
import type { BlobPiece, BlobPieces, SyncRequest, WorkOrder } from "../../proto/towline/v1/agent.ts";
import { contentHashOf } from "../store/content.ts";
import type { WorkStore } from "../store/store.ts";

/** It bounds the question, which a long list of small blobs would make as large as its answer. */
const MAX_HASHES_ASKED = 512;

interface Outcomes {
  /** The order is complete. Its content is undefined where it names none, or is a deletion that does not wait for it. */
  take(order: WorkOrder, content: Packed | undefined): void;
  fail(order: WorkOrder, error: ContentError): void;
}

interface Fetch {
  readonly order: WorkOrder;
  readonly gathering: Gathering;
  /** The first pieces of one blob. They end with the stream, since another replica may hold it in other bytes. */
  pieces: BlobPiece[];
  questionId: number;
}

const sizeOf = (pieces: readonly BlobPiece[]): number => pieces.reduce((sum, { gzip }) => sum + gzip.length, 0);

/** Keeps each order of one stream waiting until its content has arrived. The Work that is held runs on meanwhile. */
export class ContentFetcher {
  readonly #outbox: Outbox<SyncRequest>;
  readonly #store: Pick<WorkStore, "get" | "arriving">;
  readonly #outcomes: Outcomes;
  /** By Work. */
  readonly #fetches = new Map<string, Fetch>();

  constructor(outbox: Outbox<SyncRequest>, store: Pick<WorkStore, "get" | "arriving">, outcomes: Outcomes) {
    this.#outbox = outbox;
    this.#store = store;
    this.#outcomes = outcomes;
  }

  /** It replaces any order for the same Work that is still waiting. */
  offer(order: WorkOrder): void {
    const { name, deleting } = order;
    const hash = contentHashOf({ specJson: order.specJson.toString() });
    const [held, arrived] = [this.#store.get(name)?.content, this.#store.arriving.get(name)];
    this.#drop(name);
    if (hash === held?.hash || hash === undefined || deleting) {
      this.#outcomes.take(order, hash === held?.hash ? held : undefined);
      return;
    }
    this.#attempt(order, () => {
      const gathering = new Gathering(hash, new Map([...(arrived?.blobs ?? []), ...(held?.blobs ?? [])]));
      const fetch = { order, gathering, pieces: [], questionId: 0 };
      this.#fetches.set(name, fetch);
      this.#store.arriving.set(name, gathering);
      return fetch;
    });
  }

  receive({ id, workName, pieces }: BlobPieces): void {
    const fetch = this.#fetches.get(workName);
    if (fetch?.questionId !== id) return;
    this.#attempt(fetch.order, () => {
      if (pieces.length === 0) throw new ContentError("the hub lacks one of its blobs");
      for (const piece of pieces) {
        fetch.pieces.push(piece);
        if (sizeOf(fetch.pieces) > 2 * MAX_MANIFEST_BYTES) throw new ContentError(`blob ${piece.hash} has no end`);
        if (piece.last) fetch.gathering.add(piece.hash, Buffer.concat(fetch.pieces.splice(0).map(({ gzip }) => gzip)));
      }
      return fetch;
    });
  }

  /** Gives up on the Works that the hub no longer knows. */
  keepOnly(known: { has(name: string): boolean }): void {
    for (const name of this.#store.arriving.keys()) if (!known.has(name)) this.#drop(name);
  }

  /** Takes a step, and then either asks for more or hands the order on. */
  #attempt(order: WorkOrder, step: () => Fetch): void {
    let fetch: Fetch;
    try {
      fetch = step();
    } catch (error) {
      if (!(error instanceof ContentError)) throw error;
      this.#drop(order.name);
      this.#outcomes.fail(order, error);
      return;
    }
    const { hash, blobs, isWhole } = fetch.gathering;
    if (!isWhole) {
      this.#ask(fetch);
      return;
    }
    this.#drop(order.name);
    this.#outcomes.take(order, { hash, blobs });
  }

  #ask(fetch: Fetch): void {
    const { order, gathering, pieces } = fetch;
    // A blob that has begun to arrive is still the first that is missing.
    const hashes = gathering.missing.slice(0, MAX_HASHES_ASKED);
    // The same question on the next stream gets the same answer, byte for byte, and so that answer resumes.
    fetch.questionId = crc32(`${gathering.hash}/${hashes[0]}/${sizeOf(pieces)}`);
    const value = {
      id: fetch.questionId,
      workName: order.name,
      content: gathering.hash,
      hashes,
      offset: sizeOf(pieces),
    };
    this.#outbox.mark(`blobs/${order.name}`, Lane.urgent, () => [{ message: { $case: "blobsWanted", value } }]);
  }

  #drop(name: string): void {
    this.#fetches.delete(name);
    this.#store.arriving.delete(name);
  }
}
