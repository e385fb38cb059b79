import type { ReactNode } from "react";
import { Page } from "../components/index.ts";

export function TenantsPage(): ReactNode {
  return <Page title="Tenants" />;
}
