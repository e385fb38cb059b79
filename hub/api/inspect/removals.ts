import { status } from "@grpc/grpc-js";
import { CLUSTER_RESOURCE_BINDINGS, RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import type { Cluster, RetainedObject } from "../../../kube/api/cluster.ts";
import { resourceOfCause } from "../../../kube/api/withdrawal.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { compareText, describe } from "../../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import type { Held as HeldView, RemovalServiceServer } from "../../../proto/towline/v1/removal.ts";
import { type Attributes, access, type User } from "../../server/callers.ts";
import { pacedStream, Refusal, unary } from "../../server/handlers.ts";
import { confirmWithdrawal, type Held, heldWithdrawals } from "../../state/held.ts";
import { LIST_RETAINED_TIMEOUT_MS } from "../../timings.ts";
import { sightOf, tenantNamespacesOf } from "../sight.ts";
import { dateOf, refView } from "../status/parts.ts";
import type { InspectContext } from "./lookup.ts";

const MAX_IDS = 500;
const CHUNK = 200;
const PARALLEL_WRITES = 16;
const OUTCOMES = { retained: "retain", preserved: "preserve" } as const;

function heldView({ id, objects, cluster, reason, message, cause, since, staying, subject }: Held): HeldView {
  const withoutCluster = "release" in subject ? "release" : "roll out";
  const outcome = cluster === undefined ? withoutCluster : staying ? OUTCOMES[staying] : "delete";
  return {
    id,
    objects: objects.map(refView),
    cluster: cluster ?? "",
    reason,
    message,
    cause: refView(cause),
    since: dateOf(since),
    outcome,
  };
}

/** All of a cluster's retained objects. Its status names only the first, and its agent knows the rest. */
async function retainedIn(
  agents: InspectContext["agents"],
  cluster: Cluster,
  signal: AbortSignal,
): Promise<{ objects: RetainedObject[]; error: string }> {
  const { count = 0, objects = [] } = cluster.status?.retained ?? {};
  if (count <= objects.length) return { objects, error: "" };
  try {
    const over = AbortSignal.any([signal, AbortSignal.timeout(LIST_RETAINED_TIMEOUT_MS)]);
    const asked = agents.ask(cluster.metadata.name, "orphans", {}, over);
    const records = (await Array.fromAsync(asked))
      .flatMap(({ orphans }) => orphans)
      .filter((each) => each.retainedBecause);
    return {
      objects: records.flatMap((each) => each.objects.map((ref) => ({ ...ref, reason: each.retainedBecause }))),
      error: "",
    };
  } catch (error) {
    return { objects, error: `only the first ${objects.length} are known: ${messageOf(error)}` };
  }
}

export function removalService(hub: InspectContext): RemovalServiceServer {
  const { callers, agents, catalog } = hub;
  /** Those of `items` that lie in the namespace asked for, and that the user may see. */
  const visible = async <T>(
    user: User,
    asked: string,
    items: readonly T[],
    namespaceOf: (item: T) => string,
  ): Promise<T[]> => {
    const shown: T[][] = [];
    for (const [namespace, own] of Map.groupBy(items, namespaceOf)) {
      if ((!asked || asked === namespace) && (await callers.may(user, rightToList(namespace)))) shown.push(own);
    }
    return shown.flat();
  };
  const rightToList = (namespace: string): Attributes =>
    namespace ? access("list", RESOURCE_BINDINGS, { namespace }) : access("list", CLUSTER_RESOURCE_BINDINGS, {});

  return {
    listHeld: pacedStream(hub.log, async (call, { send }) => {
      const user = await callers.authenticate(call);
      const { namespace } = call.request;
      if (namespace) await callers.require(user, rightToList(namespace));
      const held = await visible(user, namespace, heldWithdrawals(hub, catalog), (each) => each.namespace ?? "");
      for (let at = 0; at < held.length; at += CHUNK) await send({ held: held.slice(at, at + CHUNK).map(heldView) });
    }),

    confirm: unary(hub.log, async (call) => {
      const user = await callers.authenticate(call);
      const ids = new Set(call.request.ids);
      if (ids.size > MAX_IDS) throw new Refusal(status.RESOURCE_EXHAUSTED, `one call may confirm at most ${MAX_IDS}`);
      const chosen = heldWithdrawals(hub, catalog).filter(({ id }) => ids.has(id));
      // All rights first, so that a refusal leaves everything held.
      for (const { cause } of chosen) await callers.require(user, access("update", resourceOfCause(cause), cause));
      await forEachOrThrow(chosen, PARALLEL_WRITES, async (held) => {
        if (await confirmWithdrawal(hub, held)) ids.delete(held.id);
      });
      const causes = [...new Set(chosen.map(({ cause }) => describe(cause)))];
      if (chosen.length > 0)
        hub.log.info({ user: user.username, causes, count: chosen.length }, "a withdrawal was confirmed");
      return { staleIds: [...ids] };
    }),

    listRetained: pacedStream(hub.log, async (call, { send, signal }) => {
      const user = await callers.authenticate(call);
      const { namespace, cluster: asked } = call.request;
      if (namespace) await callers.require(user, rightToList(namespace));
      const sight = await sightOf(hub, callers, user);
      // Across namespaces, a tenant is told nothing of a cluster that is not one of its own.
      const from = namespace ? [namespace] : sight.isWhole ? [] : await tenantNamespacesOf(hub, callers, user);
      const isShown = (name: string): boolean => from.length === 0 || from.some((each) => sight.shows(each, name));
      if (asked && !(hub.clusters.get(asked) && isShown(asked))) {
        throw new Refusal(status.NOT_FOUND, `cluster "${asked}" not found`);
      }
      const namespaceOf = (ref: RetainedObject): string =>
        hub.interpreter.rulesOf(ref).isNamespace ? ref.name : (ref.namespace ?? "");
      const clusters = hub.clusters
        .list()
        .filter(({ metadata, status }) => status?.retained && (!asked || asked === metadata.name));
      for (const each of clusters.sort((a, b) => compareText(a.metadata.name, b.metadata.name))) {
        const cluster = each.metadata.name;
        const { objects, error } = await retainedIn(agents, each, signal);
        const inSight = objects.filter((ref) => sight.shows(namespaceOf(ref), cluster));
        const shown = await visible(user, namespace, inSight, namespaceOf);
        const retained = shown.map((object) => ({ cluster, ref: refView(object), reason: object.reason }));
        if (retained.length > 0 || (error && isShown(cluster))) await send({ cluster, retained, error });
      }
    }),
  };
}
