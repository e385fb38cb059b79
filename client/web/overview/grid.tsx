import { type MouseEvent, memo, type ReactNode, useMemo } from "react";
import { useNavigate } from "react-router";
import type { Member } from "../clusters/members.ts";
import { clusterPath, counted, Icon, Section, Select, type State, ToneIcon, useParam } from "../components/index.ts";
import { groupByLabel, tileState } from "./problems.ts";

/** In a larger fleet a tile is a small square. Its name is in its tooltip, and it has an icon only for trouble. */
const MOST_NAMED_TILES = 60;

const Tile = memo(function Tile({ name, tone, word, small }: State & { name: string; small: boolean }): ReactNode {
  const label = `${name}: ${word}`;
  return (
    <a className="tile" data-tone={tone} href={clusterPath(name)} title={label} aria-label={small ? label : undefined}>
      {(!small || tone !== "good") && <Icon name={tone} size={small ? 14 : 16} />}
      {!small && (
        <>
          <strong className="truncate">{name}</strong>
          <span className="small truncate">{word}</span>
        </>
      )}
    </a>
  );
});

/** Follows a tile's link within the page. A router's link in each of a thousand tiles would be slow to draw. */
function Tiles({ children }: { readonly children: ReactNode }): ReactNode {
  const navigate = useNavigate();
  const follow = (event: MouseEvent): void => {
    const path = (event.target as Element).closest("a")?.getAttribute("href");
    if (!path || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    void navigate(path);
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the links inside take the focus
    // biome-ignore lint/a11y/useKeyWithClickEvents: Enter on a link is a click
    <div className="tiles" onClick={follow}>
      {children}
    </div>
  );
}

function Legend(): ReactNode {
  return (
    <ul className="plain-list legend muted small">
      <li>
        <span className="swatch" data-tone="good" /> Ready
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
            <Tiles>
              {members.map((member) => (
                <Tile key={member.name} name={member.name} small={small} {...tileState(member)} />
              ))}
            </Tiles>
          </div>
        ))}
      </div>
      {small && <Legend />}
    </Section>
  );
}
