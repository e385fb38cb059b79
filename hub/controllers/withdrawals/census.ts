import { executionNamespace } from "../../../kube/api/keys.ts";
import { MULTI_CLUSTER_SERVICES } from "../../../kube/api/multi-cluster-service.ts";
import { groupKind, keyOf, splitIdentity } from "../../../kube/meta/objects.ts";
import { timeSlicer } from "../../../kube/meta/timing.ts";
import { byNamespace } from "../../../kube/runtime/cache.ts";
import { causeKeyOf, copiesIn, isCountedOnUnjoin, type Removal, removalOf } from "../../model/removal.ts";
import { templateOf, type WorkEntry } from "../../model/work.ts";
import { forecastOf } from "../../plan/forecast.ts";
import { planTemplate } from "../../plan/plan.ts";
import { isWildcard } from "../../plan/wildcard.ts";
import { departuresOf } from "../../plan/withdraw.ts";
import { ownerNamespaceOf } from "../../state/held.ts";
import type { Uses } from "../../state/state.ts";
import type { TemplateStore } from "../../state/template-store.ts";
import { byTemplate } from "../../state/work-cache.ts";
import { SUCCESSION_WAIT_MS } from "../../timings.ts";

/**
 * Counts all the copies that one cause withdraws. Templates are reconciled one by one, so when the first Work says that
 * it is leaving, the others do not yet: they are found by making their plans.
 */

export interface Ports extends Uses<"clusters" | "works" | "interpreter" | "catalog" | "caches" | "withdrawalLimit"> {
  /** Undefined in host mode. */
  readonly templates?: TemplateStore;
}

/** The Works that go with a Namespace, a CRD or a Cluster, or undefined for a cause that takes a plan to judge. */
function cascadingFrom(hub: Ports, { reason, cause }: Removal, marked: WorkEntry): WorkEntry[] | undefined {
  const kindOf = (work: WorkEntry): string => splitIdentity(templateOf(work) ?? "").groupKind;
  if (reason === "NamespaceDeleted") return hub.works.list().filter((work) => ownerNamespaceOf(work) === cause?.name);
  if (reason === "KindDeleted") return hub.works.list().filter((work) => kindOf(work) === kindOf(marked));
  if (reason === "BindingDeleted") return hub.works.find(byTemplate, templateOf(marked) ?? "");
  if (reason !== "ClusterDeleted") return undefined;
  return hub.works
    .find(byNamespace, marked.metadata.namespace ?? "")
    .filter((work) => isCountedOnUnjoin(hub.interpreter, work));
}

/** The templates whose plans the cause may have changed. */
function suspects(hub: Ports, { reason, cause }: Removal, marked: WorkEntry): Set<string> {
  if (reason === "BindingChanged" || !cause) return new Set([templateOf(marked) ?? []].flat());
  if (reason === "ClusterChanged") {
    return new Set(
      hub.works.find(byNamespace, executionNamespace(cause.name)).flatMap((work) => templateOf(work) ?? []),
    );
  }
  if (reason === "TenantChanged") {
    const bound = new Set<string | undefined>(hub.catalog?.tenants.namespacesOf(cause.name));
    return new Set(hub.works.list().flatMap((work) => (bound.has(ownerNamespaceOf(work)) && templateOf(work)) || []));
  }
  if (cause.kind === MULTI_CLUSTER_SERVICES.kind) return new Set([`Service/${keyOf(cause)}`]);
  const policy = hub.catalog?.propagationPolicies.cacheFor(cause.namespace).get(keyOf(cause));
  const kinds = new Set(policy?.spec.resourceSelectors.map(groupKind));
  const takesAny = policy?.spec.resourceSelectors.some(isWildcard);
  const reached = hub.works.list().filter((work) => !cause.namespace || ownerNamespaceOf(work) === cause.namespace);
  return new Set(
    reached
      .flatMap((work) => templateOf(work) ?? [])
      .filter((each) => takesAny || kinds.has(splitIdentity(each).groupKind)),
  );
}

export interface Census {
  /** It stops soon after the limit. */
  readonly copies: number;
  /** The copies of templates that cannot be read at present, and so cannot be judged. */
  readonly unknown: number;
}

/** `marked` are the Works that name the cause already. */
export async function takeCensus(hub: Ports, marked: readonly [WorkEntry, ...WorkEntry[]]): Promise<Census> {
  const going = new Set<string | undefined>();
  let copies = 0;
  const count = (work: WorkEntry): void => {
    if (!going.has(work.metadata.uid)) copies += copiesIn(work);
    going.add(work.metadata.uid);
  };
  marked.forEach(count);
  const causeKey = causeKeyOf(removalOf(marked[0]));
  // One cause may have several reasons: a Cluster that was relabelled may then be deleted.
  const byReason = new Map(marked.map((work) => [removalOf(work)?.reason, work]));
  const toPlan = new Set<string>();
  for (const work of byReason.values()) {
    const removal = removalOf(work) as Removal;
    const cascading = cascadingFrom(hub, removal, work);
    cascading?.forEach(count);
    if (!cascading) for (const identity of suspects(hub, removal, work)) toPlan.add(identity);
  }
  const { catalog, templates } = hub;
  if (!catalog || !templates) return { copies, unknown: 0 };

  // A policy that waits to succeed another takes each template at its own moment, so the plans are for when it has all.
  const snapshot = forecastOf(catalog, { aheadMs: SUCCESSION_WAIT_MS, rollouts: catalog.rollouts });
  let unknown = 0;
  const giveWay = timeSlicer(hub.client.signal);
  for (const identity of toPlan) {
    if (copies > hub.withdrawalLimit) break;
    const template = templates.get(identity, catalog.bindingOf(identity)?.spec.resource.apiVersion);
    if (
      templates.isStale(identity) ||
      (templates.isServed(identity) && !templates.cacheOf(splitIdentity(identity).groupKind))
    ) {
      for (const work of catalog.worksOf(identity).values()) unknown += copiesIn(work);
    } else if (template) {
      for (const { work, removal } of departuresOf(snapshot, template, planTemplate(snapshot, template))) {
        if (causeKeyOf(removal) === causeKey) count(work);
      }
    }
    await giveWay();
  }
  return { copies, unknown };
}
