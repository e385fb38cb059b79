import { MAX_DRY_RUN_BYTES } from "../../../kube/api/calls.ts";
import { describe, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import type { LookAnswer } from "../../../proto/towline/v1/look.ts";

export type Send = (answer: LookAnswer) => Promise<void>;

/** An answer holds this much, or else one larger object. */
const ANSWER_BYTES = 32 * 2 ** 10;

const empty = (): LookAnswer => ({ first: false, objectsJson: [], deletedJson: [], synced: false, error: "" });

/** Packs one snapshot, and the changes that follow it, into answers. Await each call before the next. */
export class Answers {
  readonly #send: Send;
  readonly #toJson: (object: Manifest) => string;
  #next: LookAnswer = { ...empty(), first: true };
  #bytes = 0;

  constructor(send: Send, toJson: (object: Manifest) => string) {
    this.#send = send;
    this.#toJson = toJson;
  }

  async add(object: Manifest, list: "objectsJson" | "deletedJson" = "objectsJson"): Promise<void> {
    const json = this.#toJson(object);
    const bytes = Buffer.byteLength(json);
    if (this.#bytes + bytes > ANSWER_BYTES) await this.flush();
    if (bytes > MAX_DRY_RUN_BYTES) return this.#emit({ error: `${describe(refOf(object))} is too large to send` });
    this.#next[list].push(json);
    this.#bytes += bytes;
  }

  async flush(): Promise<void> {
    if (this.#bytes > 0) await this.#emit({});
  }

  endSnapshot(): Promise<void> {
    return this.#emit({ synced: true });
  }

  #emit(more: Partial<LookAnswer>): Promise<void> {
    const answer = { ...this.#next, ...more };
    this.#next = empty();
    this.#bytes = 0;
    return this.#send(answer);
  }
}
