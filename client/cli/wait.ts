// Polls the hub until a goal is reached, and shows the progress meanwhile.

import { messageOf } from "../../kube/meta/errors.ts";
import { pause } from "../../kube/meta/timing.ts";
import { printable } from "../../kube/program/terminal.ts";
import type { ExplainResponse, ObjectRef } from "../index.ts";
import { explained, type Hub, hasCode, isTransient } from "./connection.ts";
import { notPlaced } from "./conventions.ts";
import type { DataFormat } from "./output.ts";
import { isTerminal, type Style, styleFor } from "./text.ts";

/** How a view reads. Both give lines that are printable. */
export interface Layout<View> {
  tree(view: View, style: Style): string[];
  /** The same, as lines that stand alone, and that do not change with time alone. */
  facts(view: View): string[];
}

/** Shows a wait as it goes. */
export interface Progress<View> {
  /** `trouble` says why the view is not current. */
  show(view: View | undefined, trouble?: string): void;
  /** Takes back whatever is not meant to stay. */
  end(): void;
}

interface Output {
  readonly rows?: number;
  write(text: string): unknown;
}

/** For a log: each fact, when it becomes true. */
export function lineByLine<View>(out: Output, layout: Layout<View>): Progress<View> {
  let shown = new Set<string>();
  return {
    show(view, trouble) {
      const facts = [...(view ? layout.facts(view) : []), ...(trouble ? [printable(trouble)] : [])];
      for (const fact of facts) if (!shown.has(fact)) out.write(`${fact}\n`);
      shown = new Set(facts);
    },
    end() {},
  };
}

const NO_WRAP = "\x1b[?7l";
const WRAP = "\x1b[?7h";
const eraseLines = (count: number): string => (count > 0 ? `\x1b[${count}F\x1b[J` : "");

/** For a terminal: the tree, drawn over the last one. To be erased, it must neither wrap nor scroll. */
export function redrawn<View>(out: Output, layout: Layout<View>, style: Style): Progress<View> {
  let shown: readonly string[] = [];
  const draw = (lines: readonly string[]): void => {
    if (lines.join("\n") === shown.join("\n")) return;
    out.write(`${eraseLines(shown.length)}${NO_WRAP}${lines.map((line) => `${line}\n`).join("")}${WRAP}`);
    shown = lines;
  };
  return {
    show(view, trouble) {
      const lines = [...(trouble ? [style.yellow(printable(trouble))] : []), ...(view ? layout.tree(view, style) : [])];
      const room = Math.max((out.rows || 24) - 1, 2);
      draw(lines.length > room ? [...lines.slice(0, room - 1), `… ${lines.length - room + 1} more lines`] : lines);
    },
    end: () => draw([]),
  };
}

export interface Goal<View> {
  readonly layout: Layout<View>;
  look(signal: AbortSignal): Promise<View>;
  isOver(view: View): boolean;
  /** Which failures are worth another look, beside those of a hub that restarts. */
  mayPass?(error: unknown): boolean;
}

export interface WaitFlags {
  readonly timeout: number;
  readonly output?: DataFormat;
}

const POLL_MS = 400;
/** The hub learns of a kind a moment after its CRD is applied, and until then finds no object of it. */
const MISSING_GRACE_MS = 5_000;

/**
 * Asks whether the hub has acted on the template as it is stored now. A status may be about an older template, so the
 * caller reads it again after this. Undefined for a user who may not ask, unless the answer is required.
 */
export function verify(
  { api }: Hub,
  ref: ObjectRef,
  isRequired: boolean,
  signal: AbortSignal,
): Promise<ExplainResponse | undefined> {
  return api.explain({ ref }, { signal }).catch((error: unknown) => {
    if (hasCode(error, "NOT_FOUND")) throw notPlaced(messageOf(error), { cause: error });
    if (isRequired || !hasCode(error, "PERMISSION_DENIED")) throw error;
    return undefined;
  });
}

/** Resolves to the last view, once that ends the wait or the time is up. Rejects if the hub is then not answering. */
export async function wait<View>(goal: Goal<View>, { timeout, output }: WaitFlags, stop: AbortSignal): Promise<View> {
  // With `-o`, standard output is for the data alone.
  const out = output ? process.stderr : process.stdout;
  const progress = isTerminal(out) ? redrawn(out, goal.layout, styleFor(out)) : lineByLine(out, goal.layout);
  const { look, isOver, mayPass } = goal;
  const started = Date.now();
  const deadline = started + timeout;
  let view: View | undefined;
  try {
    for (;;) {
      // A hub that hangs may not hold the wait long past its deadline, but even the last look gets time to finish.
      const limit = AbortSignal.timeout(Math.min(Math.max(deadline - Date.now(), 5_000), 60_000));
      try {
        view = await look(AbortSignal.any([stop, limit]));
        if (isOver(view) || Date.now() >= deadline) return view;
        progress.show(view);
      } catch (error) {
        const mayAppear = hasCode(error, "NOT_FOUND") && Date.now() < started + MISSING_GRACE_MS;
        if (stop.aborted || !(limit.aborted || mayAppear || isTransient(error) || mayPass?.(error))) throw error;
        const cause = limit.aborted ? new Error("the hub did not answer in time") : error;
        if (Date.now() >= deadline) throw cause;
        progress.show(view, `Retrying: ${messageOf(explained(cause))}`);
      }
      await pause(Math.min(POLL_MS, deadline - Date.now()), stop);
    }
  } finally {
    progress.end();
  }
}
