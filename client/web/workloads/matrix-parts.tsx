import { type CSSProperties, memo, type ReactNode, useMemo } from "react";
import { Link } from "react-router";
import { Icon, placementState, StateBadge, workloadPath } from "../components/index.ts";
import { type Cell, cellsOf, NAME_COLUMN, type Row } from "./matrix-model.ts";
import { figureOf, readyOf } from "./values.ts";

/** As in workloads.css. */
export const ROW_HEIGHT = 36;

export const placedAt = (column: number): CSSProperties => ({ "--column": column }) as CSSProperties;

const MatrixCell = memo(function MatrixCell(props: Cell & { path: string; at: number; isDense: boolean }): ReactNode {
  const { column, placement, path, at, isDense } = props;
  const { cluster, tally, error } = placement;
  const { tone, word } = placementState(placement);
  const figure = figureOf(placement);
  const label = `${cluster}: ${word}${figure && `, ${figure} ${tally ? "objects healthy" : "ready"}`}`;
  return (
    <td aria-colindex={column + 2} className="matrix-cell" style={placedAt(column)}>
      <Link
        to={`${path}?cluster=${encodeURIComponent(cluster)}`}
        tabIndex={-1}
        data-row={at}
        data-column={column}
        data-tone={tone}
        aria-label={label}
        title={error ? `${label}\n${error}` : label}
      >
        <Icon name={placement.stale ? "clock" : tone} size={14} />
        {!isDense && figure}
      </Link>
    </td>
  );
});

interface RowProps {
  readonly row: Row;
  readonly at: number;
  readonly places: ReadonlyMap<string, number>;
  /** The columns in sight. */
  readonly first: number;
  readonly last: number;
  /** One more column to draw. */
  readonly pinned: number | undefined;
  readonly isDense: boolean;
}

const RowName = memo(function RowName({ row, at }: Pick<RowProps, "row" | "at">): ReactNode {
  const { name, ref, state, workload } = row;
  return (
    <th scope="row" aria-colindex={1} className="matrix-name">
      <span title={`${ref.kind} ${name}`}>
        <Link to={workloadPath(ref)} data-row={at} data-column={NAME_COLUMN}>
          {name}
        </Link>{" "}
        <span className="muted small">{ref.kind}</span>
      </span>
      <span className="matrix-state" title={workload.failure || workload.causes[0]?.message}>
        <StateBadge state={state} />
      </span>
      <span className="matrix-ready">{readyOf(workload.replicas)}</span>
    </th>
  );
});

export const MatrixRow = memo(function MatrixRow(props: RowProps): ReactNode {
  const { row, at, places, first, last, pinned, isDense } = props;
  const cells = useMemo(() => cellsOf(row, places), [row, places]);
  const path = workloadPath(row.ref);
  return (
    <tr aria-rowindex={at + 2} style={{ top: at * ROW_HEIGHT }}>
      <RowName row={row} at={at} />
      {cells
        .filter(({ column }) => (column >= first && column <= last) || column === pinned)
        .map((cell) => (
          <MatrixCell key={cell.placement.cluster} {...cell} path={path} at={at} isDense={isDense} />
        ))}
    </tr>
  );
});

const LEGEND = [
  { icon: "good", tone: "good", words: "Healthy" },
  { icon: "busy", tone: "busy", words: "Progressing" },
  { icon: "bad", tone: "bad", words: "Unhealthy or not applied" },
  { icon: "unknown", tone: "unknown", words: "Unknown" },
  { icon: "clock", tone: "unknown", words: "Stale" },
] as const;

export function Legend(): ReactNode {
  return (
    <div className="matrix-legend muted small">
      {LEGEND.map(({ icon, tone, words }) => (
        <span key={words}>
          <Icon name={icon} tone={tone} size={13} className="tone-icon" /> {words}
        </span>
      ))}
      <span>The arrow keys move between cells.</span>
    </div>
  );
}
