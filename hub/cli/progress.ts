import { printable } from "../../kube/program/terminal.ts";
import type { Style } from "./style.ts";
import { factsOf, treeOf, type View } from "./tree.ts";

/** Shows a wait as it goes. */
export interface Progress {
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
export function lineByLine(out: Output): Progress {
  let shown = new Set<string>();
  return {
    show(view, trouble) {
      const facts = [...(view ? factsOf(view) : []), ...(trouble ? [printable(trouble)] : [])];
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
export function redrawn(out: Output, style: Style): Progress {
  let shown: readonly string[] = [];
  const draw = (lines: readonly string[]): void => {
    if (lines.join("\n") === shown.join("\n")) return;
    out.write(`${eraseLines(shown.length)}${NO_WRAP}${lines.map((line) => `${line}\n`).join("")}${WRAP}`);
    shown = lines;
  };
  return {
    show(view, trouble) {
      const lines = [...(trouble ? [style.yellow(printable(trouble))] : []), ...(view ? treeOf(view, style) : [])];
      const room = Math.max((out.rows || 24) - 1, 2);
      draw(lines.length > room ? [...lines.slice(0, room - 1), `… ${lines.length - room + 1} more lines`] : lines);
    },
    end: () => draw([]),
  };
}
