import type { ReactNode } from "react";
import { useParams } from "react-router";
import type { Exporter, Service } from "../../index.ts";
import {
  ClusterLink,
  Empty,
  formatCount,
  Items,
  Loaded,
  Notice,
  Page,
  SEVERITY,
  Section,
  StaleMark,
  StateBadge,
} from "../components/index.ts";
import { useServices } from "../hub/index.ts";
import { exporterState, serviceState } from "./state.ts";

const CRUMBS = [{ title: "Services", to: "/services" }];

function ExporterRow({ exporter }: { exporter: Exporter }): ReactNode {
  const { cluster, readyEndpoints, endpoints, stale, problem } = exporter;
  return (
    <>
      <div className="item-text">
        <ClusterLink name={cluster} />
        {problem && <div className="muted">{problem}</div>}
      </div>
      <span className="muted">
        {formatCount(readyEndpoints)}/{formatCount(endpoints)} endpoints ready
      </span>
      {stale ? <StaleMark stale={stale} /> : <StateBadge state={exporterState(exporter)} />}
    </>
  );
}

function Details({ service: { exporters, importers, conflict } }: { service: Service }): ReactNode {
  const worstFirst = exporters.toSorted((a, b) => SEVERITY[exporterState(a).tone] - SEVERITY[exporterState(b).tone]);
  return (
    <>
      {conflict && <Notice tone="warn">{conflict}</Notice>}
      <div className="columns">
        <Section flush title="Exporters" count={exporters.length}>
          {exporters.length === 0 && <p className="section-body muted">No cluster exports it, so calls to it fail.</p>}
          <Items items={worstFirst} itemKey={({ cluster }) => cluster}>
            {(exporter) => <ExporterRow exporter={exporter} />}
          </Items>
        </Section>
        <Section flush title="Importers" count={importers.length}>
          {importers.length === 0 && <p className="section-body muted">No cluster imports it.</p>}
          <Items items={importers} itemKey={String}>
            {(name) => <ClusterLink name={name} />}
          </Items>
        </Section>
      </div>
    </>
  );
}

export function ServicePage(): ReactNode {
  const { namespace, name } = useParams();
  const services = useServices();
  const service = services.items.find((each) => each.namespace === namespace && each.name === name);
  return (
    <Page
      title={`${namespace}/${name}`}
      crumbs={CRUMBS}
      badge={service && <StateBadge state={serviceState(service)} />}
    >
      <Loaded source={services} what="this Service">
        {service ? (
          <Details service={service} />
        ) : (
          <Empty title="No such Service is shared">
            No cluster exports or imports it, or you may not see its namespace.
          </Empty>
        )}
      </Loaded>
    </Page>
  );
}
