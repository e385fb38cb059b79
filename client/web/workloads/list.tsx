import type { ReactNode } from "react";
import { Page } from "../components/index.ts";

export function WorkloadsPage(): ReactNode {
  return <Page title="Workloads" />;
}
