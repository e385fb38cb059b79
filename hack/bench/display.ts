type Output = Pick<NodeJS.WriteStream, "write" | "isTTY" | "columns">;

const BAR_WIDTH = 20;
const REDRAW_MS = 250;
const PLAIN_EVERY_MS = 10_000;
const CLEAR_LINE = "\r\x1b[K";

/** Shows the step under way: one line that is redrawn on a terminal, and a line now and then elsewhere. */
export class Display {
  /** Goes before each step's name. */
  heading = "";
  readonly #out: Output;
  #step: { readonly name: string; readonly startedMs: number; readonly total: number; done: number } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(out: Output) {
    this.#out = out;
  }

  /** Ends the step before. With a `total`, `count` says how far this one has got. */
  step(name: string, total = 0): void {
    this.end();
    this.#step = { name: `${this.heading}: ${name}`, startedMs: performance.now(), total, done: 0 };
    this.#timer = setInterval(() => this.#draw(), this.#out.isTTY ? REDRAW_MS : PLAIN_EVERY_MS).unref();
    this.#draw();
  }

  count(done: number): void {
    if (this.#step) this.#step.done = done;
  }

  end(): void {
    clearInterval(this.#timer);
    if (this.#step && this.#out.isTTY) this.#out.write(CLEAR_LINE);
    this.#step = undefined;
  }

  #draw(): void {
    if (!this.#step) return;
    const { name, startedMs, total, done } = this.#step;
    const { isTTY, columns } = this.#out;
    const seconds = Math.round((performance.now() - startedMs) / 1_000);
    const bar = "#".repeat(Math.min(done / (total || 1), 1) * BAR_WIDTH).padEnd(BAR_WIDTH, ".");
    const parts = [name, isTTY && total && `[${bar}]`, total && `${done}/${total}`, seconds && `${seconds} s`];
    const line = `==> ${parts.filter(Boolean).join("  ")}`;
    this.#out.write(isTTY ? CLEAR_LINE + line.slice(0, (columns || 80) - 1) : `${line}\n`);
  }
}
