import { LRUCache } from "lru-cache";
import type { ClusterFacts } from "../../kube/api/cluster.ts";
import { isObject } from "../../kube/meta/json.ts";

type Facts = Pick<ClusterFacts, "apiEnablements">;
type Api = NonNullable<Facts["apiEnablements"]>[number];

/** By their text, the group versions that were seen last. One that has dropped out is merely held once more. */
const known = new LRUCache<string, Api>({ maxSize: 2 ** 20, sizeCalculation: (_, text) => text.length });

function sharedApi(api: Api): Api {
  if (!isObject(api)) return api;
  const text = JSON.stringify(api);
  const held = known.get(text);
  if (!held) known.set(text, api);
  return held ?? api;
}

/**
 * A cluster's list of APIs is most of what the hub holds of it, and a fleet's lists are much alike. This makes equal
 * group versions one object. What an agent sent may have any shape, and keeps it for the API server to judge.
 */
export function shareApis(facts: Facts | undefined): void {
  if (Array.isArray(facts?.apiEnablements)) facts.apiEnablements = facts.apiEnablements.map(sharedApi);
}
