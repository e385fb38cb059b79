import type { ReactNode } from "react";
import { Page } from "../components/index.ts";

export function RolloutsPage(): ReactNode {
  return <Page title="Rollouts" />;
}
