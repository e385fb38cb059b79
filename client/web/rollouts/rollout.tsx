import type { ReactNode } from "react";
import { Page } from "../components/index.ts";

export function RolloutPage(): ReactNode {
  return <Page title="Rollout" />;
}
