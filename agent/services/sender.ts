import { keyOf, nameOfKey, type ObjectMeta } from "../../kube/meta/objects.ts";
import { Lane, type Outbox } from "../../kube/runtime/outbox.ts";
import type { SlicesWanted, SyncRequest } from "../../proto/towline/v1/agent.ts";

export interface Slice {
  readonly metadata: ObjectMeta;
  /** Undefined for a slice that may never be exported. */
  readonly service: string | undefined;
  readonly json: string;
  readonly hash: string;
  /** Of the endpoints, in their order. They are no part of `json`. */
  readonly nodeNames?: readonly unknown[];
}

export interface Export {
  readonly portsJson: string;
  readonly slices: readonly Slice[];
}

/** Exports by `namespace/name`. One is here only while its slices are known for certain. */
export interface ExportSource {
  onChange: (key: string) => void;
  keys(): Iterable<string>;
  get(key: string): Export | undefined;
}

/** Well under the 4 MiB of a message. The hub asks for the bodies that did not fit. */
const MAX_BODY_BYTES = 1024 * 1024;

/** Reports exports over one stream: always the whole set of slices, but only the bodies that the hub lacks. */
export class ExportSender {
  readonly #outbox: Outbox<SyncRequest>;
  readonly #source: ExportSource;
  /** What we last told the hub of each export. */
  readonly #told = new Map<string, { portsJson: string; hashes: Map<string, string> }>();
  readonly #wanted = new Map<string, readonly string[]>();

  constructor(outbox: Outbox<SyncRequest>, source: ExportSource) {
    this.#outbox = outbox;
    this.#source = source;
    source.onChange = (key) => this.#report(key);
    for (const key of source.keys()) this.#report(key);
  }

  resend({ namespace, service, slices }: SlicesWanted): void {
    const key = keyOf({ namespace, name: service });
    this.#wanted.set(key, slices);
    this.#report(key);
  }

  #report(key: string): void {
    this.#outbox.mark(`export/${key}`, Lane.endpoints, () => {
      const [now, told, wanted] = [this.#source.get(key), this.#told.get(key), this.#wanted.get(key)];
      this.#wanted.delete(key);
      this.#told.delete(key);
      if (!now) return [];
      const hashes = new Map(now.slices.map(({ metadata, hash }) => [metadata.name, hash]));
      this.#told.set(key, { portsJson: now.portsJson, hashes });
      // On a new stream the hub most likely has everything, so it gets the list alone.
      const changed = told ? [...hashes.keys()].filter((name) => told.hashes.get(name) !== hashes.get(name)) : [];
      if (!wanted && changed.length === 0 && told?.hashes.size === hashes.size && told.portsJson === now.portsJson)
        return [];

      const withBody = new Set([...changed, ...(wanted ?? [])]);
      let roomBytes = MAX_BODY_BYTES;
      const slices = now.slices.map(({ metadata: { name }, hash, json }) => {
        const bodyJson = Buffer.from(withBody.has(name) && roomBytes > 0 ? json : "");
        roomBytes -= bodyJson.length;
        return { name, hash, bodyJson };
      });
      const { namespace = "", name: service } = nameOfKey(key);
      return [
        { message: { $case: "export", value: { namespace, service, portsJson: Buffer.from(now.portsJson), slices } } },
      ];
    });
  }
}
