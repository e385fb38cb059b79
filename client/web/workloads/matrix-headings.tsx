import type { ReactNode } from "react";
import { Link } from "react-router";
import { clusterPath, clusterState, Icon, ToneIcon } from "../components/index.ts";
import type { Column } from "./matrix-model.ts";
import { placedAt } from "./matrix-parts.tsx";
import { shortened } from "./values.ts";

export const MOST_LETTERS = 19;

export interface OrderProps {
  /** `name`, or `state` for the worst first. */
  readonly order: string;
  readonly onOrder: (order: string) => void;
}

export function NameHeading({ order, onOrder }: OrderProps): ReactNode {
  const button = (id: string, title: string): ReactNode => (
    <button type="button" aria-pressed={order === id} onClick={() => onOrder(id)}>
      {title}
      {order === id && <Icon name="up" size={11} />}
    </button>
  );
  return (
    <th scope="col" aria-colindex={1} className="matrix-name">
      <span>{button("name", "Workload")}</span>
      <span className="matrix-state">{button("state", "State")}</span>
      <span className="matrix-ready">Ready</span>
    </th>
  );
}

export function ClusterHeading({ column: { name, cluster }, at }: { column: Column; at: number }): ReactNode {
  const state = cluster && clusterState(cluster);
  const trouble = state?.tone === "good" ? undefined : state;
  const title = trouble ? `${name}: ${trouble.word}` : name;
  return (
    <th
      scope="col"
      aria-colindex={at + 2}
      className="matrix-cell"
      style={placedAt(at)}
      title={title}
      aria-label={title}
    >
      {trouble && <ToneIcon tone={trouble.tone} size={13} />}
      {cluster ? (
        <Link to={clusterPath(name)} tabIndex={-1}>
          {shortened(name, MOST_LETTERS)}
        </Link>
      ) : (
        <span>{shortened(name, MOST_LETTERS)}</span>
      )}
    </th>
  );
}
