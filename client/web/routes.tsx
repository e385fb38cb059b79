import type { ReactNode } from "react";
import { Link, Route, Routes } from "react-router";
import { ClusterPage } from "./clusters/cluster.tsx";
import { ClustersPage } from "./clusters/list.tsx";
import { Empty, type IconName, Page } from "./components/index.ts";
import { OverviewPage } from "./overview/overview.tsx";
import { RolloutsPage } from "./rollouts/list.tsx";
import { RolloutPage } from "./rollouts/rollout.tsx";
import { ServicesPage } from "./services/list.tsx";
import { ServicePage } from "./services/service.tsx";
import { TenantsPage } from "./tenants/list.tsx";
import { TenantPage } from "./tenants/tenant.tsx";
import { WorkloadsPage } from "./workloads/list.tsx";
import { WorkloadPage } from "./workloads/workload.tsx";

/** The links of the navigation. */
export const TOPICS: readonly { to: string; title: string; icon: IconName }[] = [
  { to: "/", title: "Overview", icon: "overview" },
  { to: "/clusters", title: "Clusters", icon: "clusters" },
  { to: "/workloads", title: "Workloads", icon: "workloads" },
  { to: "/rollouts", title: "Rollouts", icon: "rollouts" },
  { to: "/services", title: "Services", icon: "services" },
  { to: "/tenants", title: "Tenants", icon: "tenants" },
];

function NotFoundPage(): ReactNode {
  return (
    <Page title="Not found">
      <Empty title="No screen has this address">
        <Link to="/">Go to the overview</Link>
      </Empty>
    </Page>
  );
}

/** components/paths.ts makes the addresses that have parameters. */
export function Screens(): ReactNode {
  return (
    <Routes>
      <Route path="/" element={<OverviewPage />} />
      <Route path="/clusters" element={<ClustersPage />} />
      <Route path="/clusters/:name" element={<ClusterPage />} />
      <Route path="/workloads" element={<WorkloadsPage />} />
      <Route path="/workloads/:namespace/:kind/:name" element={<WorkloadPage />} />
      <Route path="/rollouts" element={<RolloutsPage />} />
      <Route path="/rollouts/:namespace/:kind/:name" element={<RolloutPage />} />
      <Route path="/services" element={<ServicesPage />} />
      <Route path="/services/:namespace/:name" element={<ServicePage />} />
      <Route path="/tenants" element={<TenantsPage />} />
      <Route path="/tenants/:name" element={<TenantPage />} />
      <Route path="*" element={<NotFoundPage />} />
    </Routes>
  );
}
