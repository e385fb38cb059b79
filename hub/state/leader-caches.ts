import type { Catalog } from "./catalog.ts";
import type { HubContext } from "./context.ts";
import { TemplateStore } from "./template-store.ts";

/** What the controllers that plan templates share. Only the leader has it, for one term. */
export interface LeaderCaches {
  readonly catalog: Catalog;
  readonly templates: TemplateStore;
}

export function leaderCaches(hub: HubContext, catalog: Catalog): LeaderCaches {
  return { catalog, templates: new TemplateStore(hub) };
}
