import { useVirtualizer } from "@tanstack/react-virtual";
import {
  type CSSProperties,
  type KeyboardEvent,
  type ReactNode,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { ClusterHeading, MOST_LETTERS, NameHeading, type OrderProps } from "./matrix-headings.tsx";
import { type Column, moved, NAME_COLUMN, type Position, type Row } from "./matrix-model.ts";
import { MatrixRow, ROW_HEIGHT } from "./matrix-parts.tsx";

/** Up to this many clusters, each column has room for its name and its replicas. */
const MOST_WIDE_COLUMNS = 12;
const DENSE_WIDTH = 30;
const LETTER_WIDTH = 7.5;

interface MatrixProps extends OrderProps {
  readonly rows: readonly Row[];
  readonly columns: readonly Column[];
}

function positionOf(target: EventTarget): Position | undefined {
  const { row, column } = (target as HTMLElement).dataset;
  return row === undefined ? undefined : { row: Number(row), column: Number(column) };
}

/** Workloads against clusters. It draws only the rows and columns in sight, and of those only the cells in use. */
export function Matrix({ rows, columns, order, onOrder }: MatrixProps): ReactNode {
  const isDense = columns.length > MOST_WIDE_COLUMNS;
  const letters = columns.reduce((most, { name }) => Math.max(most, name.length), 8);
  // With room for an icon. In a dense matrix, the names stand upright.
  const nameLength = Math.min(letters, MOST_LETTERS) * LETTER_WIDTH + 36;
  const frame = useRef<HTMLDivElement>(null);
  const shared = { getScrollElement: () => frame.current, initialRect: { width: innerWidth, height: innerHeight } };
  const down = useVirtualizer({ ...shared, count: rows.length, estimateSize: () => ROW_HEIGHT, overscan: 6 });
  // The names cover the frame's left part, so this range has columns to spare on its right.
  const across = useVirtualizer({
    ...shared,
    horizontal: true,
    count: columns.length,
    estimateSize: () => DENSE_WIDTH,
    overscan: 4,
    enabled: isDense,
  });
  const inSight = across.getVirtualItems();
  const [first, last] = isDense ? [inSight[0]?.index ?? 0, inSight.at(-1)?.index ?? 0] : [0, columns.length - 1];
  const places = useMemo(() => new Map(columns.map(({ name }, at) => [name, at])), [columns]);

  // A key may lead to a cell that is out of sight, so that one is drawn as well, and the browser scrolls to it.
  const [target, setTarget] = useState<Position>();
  useLayoutEffect(() => {
    if (!target) return;
    const link = frame.current?.querySelector<HTMLElement>(
      `[data-row="${target.row}"][data-column="${target.column}"]`,
    );
    link?.focus({ preventScroll: true });
    if (target.column === NAME_COLUMN) frame.current?.scrollTo({ left: 0 });
    link?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [target]);
  const onKeyDown = (event: KeyboardEvent): void => {
    const from = event.altKey || event.ctrlKey || event.metaKey ? undefined : positionOf(event.target);
    const to = from && moved(from, event.key, rows, places);
    if (!to) return;
    event.preventDefault();
    setTarget(to);
  };
  const drawn = new Set([...down.getVirtualItems().map(({ index }) => index), ...(target ? [target.row] : [])]);

  const sizes = {
    "--columns": columns.length,
    "--column-width": `${isDense ? DENSE_WIDTH : nameLength}px`,
    "--header-height": `${isDense ? nameLength : ROW_HEIGHT}px`,
  };
  return (
    <div
      ref={frame}
      className="table-frame matrix-frame"
      data-dense={isDense || undefined}
      style={sizes as CSSProperties}
    >
      <table
        className="matrix"
        aria-label="Workloads by cluster"
        aria-rowcount={rows.length + 1}
        aria-colcount={columns.length + 1}
        onKeyDown={onKeyDown}
      >
        <thead>
          <tr aria-rowindex={1}>
            <NameHeading order={order} onOrder={onOrder} />
            {columns.slice(first, last + 1).map((column, at) => (
              <ClusterHeading key={column.name} column={column} at={first + at} />
            ))}
          </tr>
        </thead>
        <tbody style={{ height: rows.length * ROW_HEIGHT }}>
          {[...drawn]
            .sort((a, b) => a - b)
            .map((at) => {
              const row = rows[at];
              const pinned = at === target?.row ? target.column : undefined;
              return row && <MatrixRow key={row.key} {...{ row, at, places, first, last, pinned, isDense }} />;
            })}
        </tbody>
      </table>
    </div>
  );
}
