import type { ReactNode } from "react";
import { Page } from "../components/index.ts";

export function ServicesPage(): ReactNode {
  return <Page title="Services" />;
}
