import type { Catalog } from "./catalog.ts";
import type { HubContext } from "./context.ts";
import { Freshness } from "./freshness.ts";
import { TemplateStore } from "./template-store.ts";

/** What the controllers that plan templates share. Only the leader has it, for one term. */
export interface LeaderCaches {
  readonly catalog: Catalog;
  readonly templates: TemplateStore;
  readonly freshness: Freshness;
}

export function leaderCaches(hub: HubContext, catalog: Catalog): LeaderCaches {
  return { catalog, templates: new TemplateStore(hub), freshness: new Freshness(hub, catalog) };
}
