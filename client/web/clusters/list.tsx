import type { ReactNode } from "react";
import { Page } from "../components/index.ts";

export function ClustersPage(): ReactNode {
  return <Page title="Clusters" />;
}
