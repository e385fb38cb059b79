import { memo, type ReactNode, useMemo } from "react";
import { Link } from "react-router";
import type { Member } from "../clusters/members.ts";
import { clusterPath, counted, Icon, Section, Select, type State, ToneIcon, useParam } from "../components/index.ts";
import { groupByLabel, tileState } from "./problems.ts";

/** In a larger fleet a tile is a small square, and its name is in its tooltip. */
const MOST_NAMED_TILES = 60;

const Tile = memo(function Tile({ name, tone, word, small }: State & { name: string; small: boolean }): ReactNode {
  const label = `${name}: ${word}`;
  return (
    <Link className="tile" data-tone={tone} to={clusterPath(name)} title={label} aria-label={small ? label : undefined}>
      <Icon name={tone} size={small ? 14 : 16} />
      {!small && (
        <>
          <strong className="truncate">{name}</strong>
          <span className="small truncate">{word}</span>
        </>
      )}
    </Link>
  );
});

function Legend(): ReactNode {
  return (
    <ul className="plain-list legend muted small">
      <li>
        <ToneIcon tone="good" size={14} /> Ready
      </li>
      <li>
        <ToneIcon tone="warn" size={14} /> Cordoned, or has unhealthy workloads
      </li>
      <li>
        <ToneIcon tone="bad" size={14} /> Not Ready
      </li>
    </ul>
  );
}

export function FleetGrid({ fleet }: { readonly fleet: readonly Member[] }): ReactNode {
  const [key, setKey] = useParam("group");
  const keys = useMemo(() => [...new Set(fleet.flatMap(({ labels }) => Object.keys(labels)))].sort(), [fleet]);
  const groups = useMemo(() => groupByLabel(fleet, key), [fleet, key]);
  const small = fleet.length > MOST_NAMED_TILES;
  const options = [{ value: "", title: "No label" }, ...keys];
  return (
    <Section
      title="Fleet"
      count={fleet.length}
      actions={<Select label="Group by" value={key} options={options} onChange={setKey} />}
    >
      <div className="fleet" data-small={small || undefined}>
        {groups.map(({ value, members }) => (
          <div key={value ?? "="} className="fleet-group">
            {key && (
              <h3 className="wrap">
                {value === undefined ? `Without ${key}` : `${key}=${value}`}{" "}
                <span className="muted small">{counted(members.length, "cluster")}</span>
              </h3>
            )}
            <div className="tiles">
              {members.map((member) => (
                <Tile key={member.name} name={member.name} small={small} {...tileState(member)} />
              ))}
            </div>
          </div>
        ))}
      </div>
      {small && <Legend />}
    </Section>
  );
}
