import type { ReactNode } from "react";
import { Page } from "../components/index.ts";

export function ClusterPage(): ReactNode {
  return <Page title="Cluster" />;
}
