import type { ReactNode } from "react";
import { Page } from "../components/index.ts";

export function OverviewPage(): ReactNode {
  return <Page title="Overview" />;
}
