import { printable } from "../../kube/program/terminal.ts";
import { isTerminal, type Style, styleFor } from "./style.ts";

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

export function progressOn<View>(out: NodeJS.WriteStream, layout: Layout<View>): Progress<View> {
  return isTerminal(out) ? redrawn(out, layout, styleFor(out)) : lineByLine(out, layout);
}
