import type { LRUCache } from "lru-cache";
import { Counter } from "prom-client";
import { CONTENT_CAPABILITY, type Packed } from "../../kube/api/blobs.ts";
import { ACCOUNT_CAPABILITY, accountIn } from "../../kube/api/work.ts";
import { type ConditionDraft, condition, findCondition } from "../../kube/meta/conditions.ts";
import { hashJson, isObject, jsonEqual, parseJson } from "../../kube/meta/json.ts";
import { lruCache } from "../../kube/runtime/cache.ts";
import { Lane, type Outbox } from "../../kube/runtime/outbox.ts";
import type { BlobPiece, BlobsWanted, SyncResponse, WorkReport } from "../../proto/towline/v1/agent.ts";
import { type ContentRef, contentRefOf } from "../model/content.ts";
import type { WorkEntry } from "../model/work.ts";
import { CONTENT_LAG_MS } from "../timings.ts";

export interface ContentPorts {
  work(name: string): WorkEntry | undefined;
  content(ref: ContentRef): Packed | undefined;
  onStatus(report: WorkReport): void;
}

interface Standing {
  /** The agent has the Work's order already. */
  readonly isSent: boolean;
  /** Why the agent must not get it, where the caller knows of a reason. */
  readonly refusal?: ConditionDraft | undefined;
  can(capability: string): boolean;
}

/** An agent asks again only once it has the answer, so this is all that one Bundle ever puts ahead of a small Work. */
const ANSWER_BYTES = 128 * 1024;
/** Where the stream cuts large messages itself, small ones pass an answer, and one that is cut off resumes. */
const PACED_ANSWER_BYTES = 2 * 2 ** 20;

const blobsSent = new Counter({ name: "towline_blobs_sent_total", help: "Blobs of content sent to agents." });
const bytesSent = new Counter({ name: "towline_blob_bytes_sent_total", help: "Their size, compressed." });

/** The start of what is wanted. It ends before any blob that is not part of the content. */
function piecesFor({ blobs }: Packed, { hashes, offset }: Pick<BlobsWanted, "hashes" | "offset">): BlobPiece[] {
  const pieces: BlobPiece[] = [];
  let room = ANSWER_BYTES;
  for (const hash of hashes) {
    const rest = blobs.get(hash)?.subarray(pieces.length === 0 ? offset : 0);
    if (!rest || room <= 0) break;
    pieces.push({ hash, gzip: rest.subarray(0, room), last: rest.length <= room });
    room -= rest.length;
  }
  return pieces;
}

/** The same in whole blobs, since an agent keeps only those when its stream ends. */
function wholeBlobsFor({ blobs }: Packed, { hashes, offset }: BlobsWanted): BlobPiece[] {
  const pieces: BlobPiece[] = [];
  let room = PACED_ANSWER_BYTES;
  for (const hash of hashes) {
    const gzip = blobs.get(hash)?.subarray(pieces.length === 0 ? offset : 0);
    if (!gzip || (pieces.length > 0 && gzip.length > room)) break;
    pieces.push({ hash, gzip, last: true });
    room -= gzip.length + hash.length;
  }
  return pieces;
}

/** For one content. The largest takes about twenty answers for each version that agents start from. */
const MAX_SHARED_ANSWERS = 256;

/** By question, the answers that are leaving on some stream. Only those streams keep them alive. */
const leaving = new WeakMap<Packed, LRUCache<string, WeakRef<SyncResponse>>>();

/** Agents that hold the same ask the same. They get the very same message, so that its bytes are in memory once. */
function answerTo(packed: Packed, wanted: BlobsWanted, pieces: BlobPiece[]): SyncResponse {
  const { id, workName, offset } = wanted;
  const key = hashJson([id, workName, offset, pieces.map(({ hash, gzip }) => [hash, gzip.length])]);
  const answers = leaving.get(packed) ?? lruCache<WeakRef<SyncResponse>>(MAX_SHARED_ANSWERS);
  const answer = answers.get(key)?.deref() ?? { message: { $case: "blobPieces", value: { id, workName, pieces } } };
  leaving.set(packed, answers.set(key, new WeakRef(answer)));
  return answer;
}

const AGENT_TOO_OLD = condition(
  "Applied",
  false,
  "AgentTooOld",
  "This cluster's agent cannot take a Bundle, so nothing was changed there. Upgrade the agent.",
);

const IGNORES_ACCOUNTS = condition(
  "Applied",
  false,
  "AgentTooOld",
  "This cluster's agent cannot act as a ServiceAccount, so the Work was not sent to it. Upgrade the agent.",
);

function contentMissing({ owner, hash }: ContentRef): ConditionDraft {
  const what = `The hub does not have the content ${hash} of ${owner || "any Bundle"}`;
  const message = `${what}, so nothing was changed in the cluster. Run towline bundle apply again.`;
  return condition("Applied", false, "ContentMissing", message);
}

/** A status whose Applied condition is the hub's. The rest still speaks of what the agent runs. */
function withApplied(status: object | undefined, applied: ConditionDraft): Buffer {
  const { conditions, ...rest } = { manifestStatuses: [], conditions: [], ...status };
  const others = [conditions].flat().filter((each: unknown) => isObject(each) && each.type !== "Applied");
  return Buffer.from(JSON.stringify({ ...rest, conditions: [applied, ...others] }));
}

/**
 * One stream's dealings with content. It answers the agent's questions for blobs, and holds back an order that the
 * agent could not complete, saying why in the Work's status.
 */
export class ContentSender {
  readonly #outbox: Outbox<SyncResponse>;
  readonly #ports: ContentPorts;
  readonly #offerAgain: (name: string) => void;
  /** By Work, the question that has no answer yet. */
  readonly #questions = new Map<string, BlobsWanted & { readonly isPaced: boolean }>();
  /** The Works that wait for content to reach this replica. */
  readonly #waiting = new Map<string, { readonly hash: string; readonly timer: NodeJS.Timeout; isOverdue: boolean }>();
  /** By Work, the condition that stands in for the agent's. */
  readonly #verdicts = new Map<string, ConditionDraft>();

  constructor(outbox: Outbox<SyncResponse>, ports: ContentPorts, offerAgain: (name: string) => void) {
    this.#outbox = outbox;
    this.#ports = ports;
    this.#offerAgain = offerAgain;
  }

  /** Whether the Work's order must wait. */
  withholds(work: WorkEntry, { isSent, refusal, can }: Standing): boolean {
    const { name, deletionTimestamp } = work.metadata;
    // A deletion goes all the same: it makes nothing, and removes only what that agent made with its own rights.
    const ignoresAccount = !deletionTimestamp && !can(ACCOUNT_CAPABILITY) && accountIn(work.specJson);
    const tooOld = ignoresAccount ? IGNORES_ACCOUNTS : refusal;
    if (tooOld) {
      this.#say(work, tooOld);
      return true;
    }
    const canFetch = can(CONTENT_CAPABILITY);
    const isAwaited = !deletionTimestamp && (!isSent || this.#questions.has(name));
    const ref = isAwaited ? contentRefOf(work) : undefined;
    if (!ref || (canFetch && this.#ports.content(ref))) {
      this.#stopWaiting(name);
      return false;
    }
    if (!canFetch) this.#say(work, AGENT_TOO_OLD);
    else if (this.#isOverdue(name, ref.hash)) this.#say(work, contentMissing(ref));
    return true;
  }

  /** The agent's report as it is to be stored: it must not hide why a newer order is held back. */
  amend(report: WorkReport): WorkReport {
    const verdict = this.#verdicts.get(report.name);
    try {
      return verdict
        ? { ...report, statusJson: withApplied(parseJson(report.statusJson.toString()), verdict) }
        : report;
    } catch {
      // The writer of reports says that it is malformed.
      return report;
    }
  }

  ask(wanted: BlobsWanted, isPaced: boolean): void {
    if (!this.#ports.work(wanted.workName)) return;
    this.#questions.set(wanted.workName, { ...wanted, isPaced });
    this.#answer(wanted.workName);
  }

  /** Some content has come to this replica, or gone. */
  contentChanged(): void {
    for (const name of this.#questions.keys()) this.#answer(name);
    for (const name of this.#waiting.keys()) this.#offerAgain(name);
  }

  /** The Work has gone. */
  forget(name: string): void {
    this.#questions.delete(name);
    this.#stopWaiting(name);
  }

  close(): void {
    for (const name of this.#waiting.keys()) this.#stopWaiting(name);
  }

  /** Only what this cluster's Work names now is served. Where it names something else, a new order is on its way. */
  #answer(workName: string): void {
    const make = (): SyncResponse[] => {
      const [wanted, work] = [this.#questions.get(workName), this.#ports.work(workName)];
      const ref = work && contentRefOf(work);
      if (!wanted || !ref || ref.hash !== wanted.content) {
        this.#questions.delete(workName);
        return [];
      }
      const packed = this.#ports.content(ref);
      if (!packed) {
        this.#offerAgain(workName);
        return [];
      }
      this.#questions.delete(workName);
      const pieces = (wanted.isPaced ? wholeBlobsFor : piecesFor)(packed, wanted);
      blobsSent.inc(pieces.filter(({ last }) => last).length);
      bytesSent.inc(pieces.reduce((sum, { gzip }) => sum + gzip.length, 0));
      return [answerTo(packed, wanted, pieces)];
    };
    this.#outbox.mark(`blobs/${workName}`, Lane.answers, make, this.#answerBytes(workName));
  }

  #answerBytes(workName: string): number {
    const [wanted, work] = [this.#questions.get(workName), this.#ports.work(workName)];
    const ref = work && contentRefOf(work);
    const packed = wanted?.isPaced && ref && this.#ports.content(ref);
    return packed ? wholeBlobsFor(packed, wanted).reduce((sum, { gzip }) => sum + gzip.length, 0) : 0;
  }

  #isOverdue(name: string, hash: string): boolean {
    const known = this.#waiting.get(name);
    if (known?.hash === hash) return known.isOverdue;
    clearTimeout(known?.timer);
    const timer = setTimeout(() => {
      wait.isOverdue = true;
      this.#offerAgain(name);
    }, CONTENT_LAG_MS);
    const wait = { hash, timer, isOverdue: false };
    this.#waiting.set(name, wait);
    return false;
  }

  #stopWaiting(name: string): void {
    clearTimeout(this.#waiting.get(name)?.timer);
    this.#waiting.delete(name);
    this.#verdicts.delete(name);
  }

  #say({ metadata: { name, uid = "", generation }, status }: WorkEntry, why: ConditionDraft): void {
    const verdict = { ...why, observedGeneration: generation };
    this.#verdicts.set(name, verdict);
    const stored = { ...findCondition(status?.conditions, "Applied"), lastTransitionTime: undefined };
    if (!jsonEqual(stored, verdict)) this.#ports.onStatus({ name, uid, statusJson: withApplied(status, verdict) });
  }
}
