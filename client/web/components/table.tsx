import {
  type ColumnDef,
  createSortedRowModel,
  rowSortingFeature,
  tableFeatures,
  useTable,
} from "@tanstack/react-table";
import { useVirtualizer } from "@tanstack/react-virtual";
import { type CSSProperties, memo, type ReactNode, useMemo, useRef } from "react";
import { Icon } from "./icon.tsx";
import { useParam } from "./paths.ts";
import { Empty } from "./states.tsx";
import { compareNames } from "./text.ts";

export interface Column<T> {
  readonly id: string;
  readonly title: string;
  /** One line. Plain text that may be cut short gets a tooltip. */
  readonly cell: (item: T) => ReactNode;
  /** Makes the column sortable. */
  readonly sortBy?: (item: T) => string | number;
  /** In pixels. Columns without one share the rest. */
  readonly width?: number;
  readonly align?: "right";
  /** Left out in a narrow window. */
  readonly optional?: boolean;
}

interface TableProps<T> {
  /** What the rows are, for screen readers. */
  readonly label: string;
  /** Sorting is done again whenever `rows` or `columns` is another array. */
  readonly rows: readonly T[];
  readonly columns: readonly Column<T>[];
  readonly rowKey: (item: T) => string;
  /** A column's id, after a `-` for descending. Without it, rows start in the order given. */
  readonly defaultSort?: string;
  /** The name under which the address holds the order. Two tables on one screen need two names. */
  readonly sortParam?: string;
  /** It scrolls beyond this many rows. The default fills the window. */
  readonly maxRows?: number;
  readonly empty?: ReactNode;
}

const ROW_HEIGHT = 36;
const MIN_SHARED_WIDTH = 150;
const FEATURES = tableFeatures({ rowSortingFeature, sortedRowModel: createSortedRowModel() });

function definitionOf<T extends object>({ id, sortBy }: Column<T>): ColumnDef<typeof FEATURES, T> {
  return {
    id,
    accessorFn: (item) => sortBy?.(item) ?? 0,
    sortFn: (first, second) => {
      const [a, b] = [first.getValue<string | number>(id), second.getValue<string | number>(id)];
      return typeof a === "number" && typeof b === "number" ? a - b : compareNames(String(a), String(b));
    },
  };
}

function widthOf<T>(columns: readonly Column<T>[]): string {
  return `${columns.reduce((sum, { width }) => sum + (width ?? MIN_SHARED_WIDTH), 0)}px`;
}

function Heading<T>(props: { column: Column<T>; sort: string; onSort: (sort: string) => void }): ReactNode {
  const { column, sort, onSort } = props;
  const { id, title, width, align, optional, sortBy } = column;
  const order = sort === id ? "ascending" : sort === `-${id}` ? "descending" : undefined;
  return (
    <th scope="col" style={{ width }} data-align={align} data-optional={optional} aria-sort={order}>
      {sortBy ? (
        <button type="button" onClick={() => onSort(order === "ascending" ? `-${id}` : id)}>
          {title}
          {order && <Icon name={order === "ascending" ? "up" : "down"} size={11} />}
        </button>
      ) : (
        title
      )}
    </th>
  );
}

function Cell<T>({ column, item }: { column: Column<T>; item: T }): ReactNode {
  const content = column.cell(item);
  const title = typeof content === "string" ? content : undefined;
  return (
    <td data-align={column.align} data-optional={column.optional} title={title}>
      {content}
    </td>
  );
}

/** Scrolling draws only the cells that come into sight. */
const KeptCell = memo(Cell) as typeof Cell;

/** Takes the room of the rows that are out of sight. */
function Spacer({ rows }: { rows: number }): ReactNode {
  // biome-ignore lint/a11y/noAriaHiddenOnFocusable: an empty row cannot get the focus
  return rows > 0 && <tr aria-hidden="true" style={{ height: rows * ROW_HEIGHT }} />;
}

/** A sortable table that draws only the rows in sight. */
export function DataTable<T extends object>(props: TableProps<T>): ReactNode {
  const { label, rows: data, columns, rowKey, defaultSort = "", sortParam = "sort", maxRows, empty } = props;
  const [sort, setSort] = useParam(sortParam, defaultSort);
  const definitions = useMemo(() => columns.map(definitionOf), [columns]);
  const sorting = useMemo(() => {
    const id = sort.replace(/^-/, "");
    return columns.some((column) => column.id === id) ? [{ id, desc: id !== sort }] : [];
  }, [sort, columns]);
  const { rows } = useTable({ features: FEATURES, columns: definitions, data, state: { sorting } }).getRowModel();
  const frame = useRef<HTMLDivElement>(null);
  const shown = useVirtualizer({
    count: rows.length,
    getScrollElement: () => frame.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 12,
    initialRect: { width: 0, height: window.innerHeight },
  }).getVirtualItems();
  if (rows.length === 0) return empty ?? <Empty title="Nothing matches" />;

  const first = shown[0]?.index ?? 0;
  const widths = {
    "--wide-width": widthOf(columns),
    "--narrow-width": widthOf(columns.filter(({ optional }) => !optional)),
  };
  return (
    <div
      ref={frame}
      className="table-frame"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      style={{ maxHeight: maxRows && (maxRows + 1.5) * ROW_HEIGHT }}
    >
      <table className="table" aria-label={label} aria-rowcount={rows.length + 1} style={widths as CSSProperties}>
        <thead>
          <tr aria-rowindex={1}>
            {columns.map((column) => (
              <Heading key={column.id} column={column} sort={sort} onSort={setSort} />
            ))}
          </tr>
        </thead>
        <tbody>
          <Spacer rows={first} />
          {rows.slice(first, first + shown.length).map(({ original }, at) => (
            <tr key={rowKey(original)} aria-rowindex={first + at + 2}>
              {columns.map((column) => (
                <KeptCell key={column.id} column={column} item={original} />
              ))}
            </tr>
          ))}
          <Spacer rows={rows.length - first - shown.length} />
        </tbody>
      </table>
    </div>
  );
}
