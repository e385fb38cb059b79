import type { Verdict } from "../../kube/api/export-facts.ts";
import { keyOf, nameOfKey } from "../../kube/meta/objects.ts";
import { Lane, type Outbox } from "../../kube/runtime/outbox.ts";
import type { ExportVerdict, SyncRequest } from "../../proto/towline/v1/agent.ts";

/** The member's ServiceExports, by `namespace/name`. */
export interface FactsSource {
  /** Called with an export's facts as JSON, or with an empty text once it is certain that there is no such export. */
  onFacts: (key: string, json: string) => void;
  readonly facts: ReadonlyMap<string, string>;
  /** The hub has a record of this export. `onFacts` follows, as soon as the truth is known. */
  takeVerdict(key: string, verdict: Verdict | undefined): void;
}

const UNKNOWN = "?";

function parseVerdict(json: Buffer): Verdict | undefined {
  try {
    const verdict = JSON.parse(json.toString());
    return typeof verdict.uid === "string" && Array.isArray(verdict.conditions) ? verdict : undefined;
  } catch {
    return undefined;
  }
}

/** Tells the hub, over one stream, what each ServiceExport and its Service are, and when one has gone. */
export class FactsSender {
  readonly #outbox: Outbox<SyncRequest>;
  readonly #source: FactsSource;
  /** What the hub may have of each export. */
  readonly #told = new Map<string, string>();

  constructor(outbox: Outbox<SyncRequest>, source: FactsSource) {
    this.#outbox = outbox;
    this.#source = source;
    source.onFacts = (key, json) => this.#report(key, json);
    for (const [key, json] of source.facts) this.#report(key, json);
  }

  receive({ namespace, service, verdictJson }: ExportVerdict): void {
    const key = keyOf({ namespace, name: service });
    if (!this.#told.has(key)) this.#told.set(key, UNKNOWN);
    this.#source.takeVerdict(key, parseVerdict(verdictJson));
  }

  #report(key: string, json: string): void {
    if (json === (this.#told.get(key) ?? "")) return;
    if (json) this.#told.set(key, json);
    else this.#told.delete(key);
    const { namespace = "", name: service } = nameOfKey(key);
    const value = { namespace, service, factsJson: Buffer.from(json) };
    this.#outbox.mark(`export-facts/${key}`, Lane.endpoints, () => [{ message: { $case: "exportFacts", value } }]);
  }
}
