import type { ReactNode } from "react";
import type { EventRow } from "../../cli/ui/workloads/member-rows.ts";
import {
  Ago,
  counted,
  Empty,
  formatCount,
  Items,
  Loaded,
  Loading,
  listed,
  matchesSearch,
  Notice,
  SearchBox,
  Section,
  Select,
  ToneIcon,
  Toolbar,
  useParam,
} from "../components/index.ts";
import { MOST_CLUSTERS, type TabProps, useClusterChoice, useEvents } from "./members.tsx";

const TYPES = [
  { value: "", title: "All" },
  { value: "Warning", title: "Warnings" },
];

function EventItem({ event }: { event: EventRow }): ReactNode {
  const { type, reason, object, cluster, message, count, lastSeen } = event;
  return (
    <>
      <ToneIcon tone={type === "Warning" ? "warn" : "neutral"} />
      <div className="item-text">
        <span className="visually-hidden">{type}: </span>
        <strong>{reason}</strong>
        <span className="muted">
          {` · ${object} in ${cluster}`}
          {count > 1 && ` · ${counted(count, "time")}`}
        </span>
        <div>{message}</div>
      </div>
      <span className="muted small">
        <Ago time={lastSeen} />
      </span>
    </>
  );
}

/** The members' events about the workload and what it controls, newest first. */
export function EventsTab({ object, placements }: TabProps): ReactNode {
  const [clusters, clusterField] = useClusterChoice(placements, MOST_CLUSTERS);
  const [search, setSearch] = useParam("find");
  const [type, setType] = useParam("type");
  const events = useEvents(object, clusters);
  const { rows = [], total = 0, awaited = [], failures = [] } = events.data ?? {};
  const shown = rows.filter(
    (each) => (!type || each.type === type) && matchesSearch(search, [each.reason, each.object, each.message]),
  );
  const content = (): ReactNode => {
    if (rows.length === 0 && awaited.length > 0) return <Loading what={`events from ${listed(awaited)}`} />;
    if (rows.length === 0) return <Empty title="No recent events">A cluster usually keeps an event for an hour.</Empty>;
    if (shown.length === 0) return <Empty title="No event matches these filters" />;
    return (
      <Section title="Events" count={shown.length} flush>
        <Items items={shown} itemKey={({ key }) => key} first={50}>
          {(event) => <EventItem event={event} />}
        </Items>
      </Section>
    );
  };
  return (
    <>
      <Toolbar
        summary={total > rows.length ? `The newest ${formatCount(rows.length)} of ${formatCount(total)}` : undefined}
      >
        <SearchBox label="Search events" value={search} onChange={setSearch} />
        {clusterField}
        <Select label="Type" value={type} options={TYPES} onChange={setType} />
      </Toolbar>
      <Loaded source={events} what="events">
        {failures.map(({ cluster, error }) => (
          <Notice key={cluster} tone="warn">
            The events of {cluster} are missing or old: {error}
          </Notice>
        ))}
        {content()}
      </Loaded>
    </>
  );
}
