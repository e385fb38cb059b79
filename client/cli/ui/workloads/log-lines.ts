import type { LogsResponse } from "../../../index.ts";
import { safeLine } from "../../logs.ts";
import type { Digest } from "./digests.ts";

export interface LogLine {
  readonly cluster: string;
  readonly pod: string;
  readonly text: string;
  /** It is no line of the log, but says why the pod or the cluster gives no more. */
  readonly isError?: true;
}

export interface LogBatch {
  readonly lines: readonly LogLine[];
  /** How many lines before these came too fast to be passed on. */
  readonly skipped: number;
}

export const MAX_LINE_BYTES = 4_096;
export const MAX_BATCH_LINES = 2_000;
const MAX_BATCH_LENGTH = 512 * 1024;

const textOf = (line: Buffer): string =>
  line.length > MAX_LINE_BYTES ? `${safeLine(line.subarray(0, MAX_LINE_BYTES))}…` : safeLine(line);

/** The newest lines since the last batch, as plain text. The hub cannot read one pod alone, so `pod` is chosen here. */
export class LogLines implements Digest<LogsResponse, LogBatch> {
  readonly #pod: string;
  #lines: LogLine[] = [];
  #length = 0;
  #skipped = 0;

  constructor(pod = "") {
    this.#pod = pod;
  }

  add({ cluster, pod, lines, error }: LogsResponse): void {
    if (this.#pod && pod && pod !== this.#pod) return;
    for (const line of lines) this.#push({ cluster, pod, text: textOf(line) });
    if (error) this.#push({ cluster, pod, text: textOf(Buffer.from(error)), isError: true });
  }

  take(): LogBatch {
    const batch = { lines: this.#lines, skipped: this.#skipped };
    [this.#lines, this.#length, this.#skipped] = [[], 0, 0];
    return batch;
  }

  #push(line: LogLine): void {
    this.#lines.push(line);
    this.#length += line.text.length;
    while (this.#lines.length > MAX_BATCH_LINES || this.#length > MAX_BATCH_LENGTH) {
      this.#length -= this.#lines.shift()?.text.length ?? 0;
      this.#skipped++;
    }
  }
}
