import { randomBytes } from "node:crypto";
import { EVENTS } from "../client/builtin.ts";
import type { KubeClient } from "../client/client.ts";
import { messageOf, truncate } from "../meta/errors.ts";
import type { KubeObject } from "../meta/objects.ts";
import type { Logger } from "../telemetry/log.ts";
import { lruCache } from "./cache.ts";

export interface EventNote {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
}

const MAX_REMEMBERED = 5_000;
const MAX_PENDING = 200;

/** Writes Events one at a time, as a courtesy: it skips a repeat, and drops what it cannot keep up with. */
export class EventRecorder {
  readonly #client: KubeClient;
  readonly #component: string;
  readonly #log: Logger;
  readonly #lastByUid = lruCache<string>(MAX_REMEMBERED);
  #tail: Promise<unknown> = Promise.resolve();
  #pending = 0;

  constructor(client: KubeClient, component: string, log: Logger) {
    this.#client = client;
    this.#component = component;
    this.#log = log;
  }

  record({ apiVersion, kind, metadata: { name, namespace, uid = "" } }: KubeObject, note: EventNote): void {
    const message = truncate(note.message, 1_000);
    const text = `${note.reason} ${message}`;
    if (this.#lastByUid.get(uid) === text || this.#pending >= MAX_PENDING) return;
    this.#lastByUid.set(uid, text);
    const now = new Date().toISOString();
    const event = {
      metadata: { name: `${this.#component}.${randomBytes(10).toString("hex")}`, namespace: namespace ?? "default" },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      ...note,
      message,
      source: { component: this.#component },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.#pending++;
    this.#tail = this.#tail
      .then(() => this.#client.create(EVENTS, event))
      .catch((error: unknown) => this.#log.debug({ error: messageOf(error) }, "cannot record an event"))
      .finally(() => this.#pending--);
  }
}
