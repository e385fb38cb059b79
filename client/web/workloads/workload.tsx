import type { ReactNode } from "react";
import { Page } from "../components/index.ts";

export function WorkloadPage(): ReactNode {
  return <Page title="Workload" />;
}
