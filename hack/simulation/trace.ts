import { createLogger, type Logger } from "../../kube/telemetry/log.ts";
import { START_MS } from "./virtual-time.ts";

/** The trace takes the place of the product's log. */
export const log: Logger = createLogger("silent");

/** What happened in one run, and the first promise that the product broke. */
export class Trace {
  readonly lines: string[] = [];
  violation: string | undefined;
  /** When hub or agent last wrote or sent anything. */
  activeAtMs = START_MS;
  /** The kinds of thing that happened. */
  readonly kinds = new Set<string>();

  note(what: string, detail = ""): void {
    if (this.violation) return;
    this.kinds.add(what);
    this.lines.push(`${((Date.now() - START_MS) / 1_000).toFixed(3).padStart(8)} ${what} ${detail}`.trimEnd());
  }

  /** Notes a write or a message of the product's. */
  activity(what: string, detail: string): void {
    this.activeAtMs = Date.now();
    this.note(what, detail);
  }

  /** Ends the trace. It does not throw, since the product would take that for an API error. */
  violate(message: string): void {
    this.violation ??= message;
  }
}
