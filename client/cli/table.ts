import { printable } from "../../kube/program/terminal.ts";

const GAP = 3;

/** Lays out cells, which may hold any text, as kubectl does. Columns keep their width from one call to the next. */
export class Table {
  readonly #widths: number[] = [];

  lines(rows: readonly (readonly string[])[]): string[] {
    const cells = rows.map((row) => row.map((cell) => printable(cell) || "<none>"));
    for (const row of cells) {
      for (const [at, cell] of row.entries()) this.#widths[at] = Math.max(this.#widths[at] ?? 0, cell.length + GAP);
    }
    return cells.map((row) =>
      row
        .map((cell, at) => cell.padEnd(this.#widths[at] ?? 0))
        .join("")
        .trimEnd(),
    );
  }
}
