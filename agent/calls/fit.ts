import { builtin } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { listAll } from "../../kube/client/listing.ts";
import type { PodTerms } from "../../kube/kinds/pod-sets.ts";
import { parseAmounts, sumAmounts } from "../../kube/kinds/requests.ts";
import { dig } from "../../kube/meta/json.ts";
import type { Manifest } from "../../kube/meta/objects.ts";
import type { FitAnswer, FitQuestion, PodSet } from "../../proto/towline/v1/fit.ts";
import { fitOnNodes } from "../observe/nodes/estimate.ts";
import { fitInQuotas, type LimitedPods } from "../observe/nodes/quotas.ts";
import { withSlot } from "../observe/nodes/records.ts";
import type { CallContext } from "./answer.ts";

const RESOURCE_QUOTAS = builtin<Manifest>("v1", "ResourceQuota", true);
const RUNTIME_CLASSES = { ...builtin<Manifest>("node.k8s.io/v1", "RuntimeClass", false), plural: "runtimeclasses" };
const MAX_COMPONENTS = 100;

async function list(client: KubeClient, resource: typeof RESOURCE_QUOTAS, namespace?: string): Promise<Manifest[]> {
  return [...(await listAll(client, resource, { namespace }, (object) => object)).entries.values()];
}

/** The pods as the API server would admit them: a RuntimeClass adds its overhead, node selector and tolerations. */
export function admitted(set: PodSet, runtimeClasses: readonly Manifest[]): LimitedPods {
  const terms: PodTerms = JSON.parse(set.termsJson || "{}");
  const runtime = runtimeClasses.find(({ metadata }) => metadata.name === terms.runtimeClassName);
  const overhead = parseAmounts(dig(runtime, "overhead", "podFixed"));
  const added: PodTerms = dig(runtime, "scheduling") ?? {};
  const limits = parseAmounts(set.limits);
  return {
    name: set.name,
    count: set.count,
    limits: sumAmounts([limits, new Map([...overhead].filter(([resource]) => limits.has(resource)))]),
    shape: {
      requests: withSlot(sumAmounts([parseAmounts(set.requests), overhead])),
      terms: {
        ...terms,
        nodeSelector: { ...terms.nodeSelector, ...added.nodeSelector },
        tolerations: [...(terms.tolerations ?? []), ...(added.tolerations ?? [])],
      },
    },
  };
}

/** How many more units fit. Quotas and RuntimeClasses are read when asked for, so they cost other clusters nothing. */
export async function fit({ client, inventory }: CallContext, { unit, justPlaced }: FitQuestion): Promise<FitAnswer> {
  if (!inventory) throw new Error("the agent does not follow its nodes");
  if (unit.length === 0 || unit.length > MAX_COMPONENTS || unit.some(({ count }) => count === 0))
    throw new Error(`an estimate is for 1 to ${MAX_COMPONENTS} components, each with pods`);
  const namespace = unit[0]?.namespace;
  const namesClass = [...unit, ...justPlaced].some(({ termsJson }) => termsJson.includes('"runtimeClassName"'));
  const [quotas, classes] = await Promise.all([
    namespace ? list(client, RESOURCE_QUOTAS, namespace) : [],
    namesClass ? list(client, RUNTIME_CLASSES) : [],
  ]);
  const admit = (sets: readonly PodSet[]): LimitedPods[] => sets.map((set) => admitted(set, classes));
  const onNodes = fitOnNodes(await inventory.occupancy(), admit(unit), admit(justPlaced));
  const inQuotas = fitInQuotas(quotas, admit(unit), admit(justPlaced.filter((set) => set.namespace === namespace)));
  return inQuotas.fits < onNodes.fits ? inQuotas : onNodes;
}
