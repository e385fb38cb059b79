import { type handleUnaryCall, status } from "@grpc/grpc-js";
import { CLUSTERS } from "../../../kube/api/cluster.ts";
import { NAMESPACES } from "../../../kube/client/builtin.ts";
import { isForeign, namedAmong } from "../../../kube/kinds/dependencies.ts";
import type { Dependency } from "../../../kube/kinds/rules.ts";
import { parseJson } from "../../../kube/meta/json.ts";
import { describe, identityOf, type Manifest, type ObjectRef } from "../../../kube/meta/objects.ts";
import type { PromoteRequest, PromoteResponse } from "../../../proto/towline/v1/inspect.ts";
import { manifestOf } from "../../model/template.ts";
import { promotedTemplate, promotingPolicy, promotionNotes, whyNotPromoted } from "../../plan/promote.ts";
import { access } from "../../server/callers.ts";
import { endOf, Refusal, unary } from "../../server/handlers.ts";
import { sightOf } from "../sight.ts";
import { refView } from "../status/parts.ts";
import { checkName, type InspectContext, readTemplate, requireCatalog, resourceOf } from "./lookup.ts";

const MAX_DEPENDENCIES = 200;

/** An object of the member that can be taken over, or why there is none. */
type Found = { readonly live: Manifest } | { readonly code: status; readonly why: string };

/** InspectService.Promote. It reads, and writes nothing. */
export function promoteHandler(hub: InspectContext): handleUnaryCall<PromoteRequest, PromoteResponse> {
  const { callers, agents } = hub;
  return unary(hub.log, async (call) => {
    const user = await callers.authenticate(call);
    const catalog = requireCatalog(hub);
    const { cluster, ref: wanted, dependencies } = call.request;
    if (!wanted || !cluster) throw new Refusal(status.INVALID_ARGUMENT, "ref and cluster are required");
    await callers.require(user, { ...access("get", CLUSTERS, { name: cluster }), subresource: "objects" });
    const noSuchCluster = new Refusal(status.NOT_FOUND, `cluster "${cluster}" not found`);
    if (!hub.clusters.get(cluster)) throw noSuchCluster;
    const sight = await sightOf(hub, callers, user);
    const ended = endOf(call);

    const find = async (given: ObjectRef): Promise<Found> => {
      const resource = resourceOf(hub, refView(given));
      const ref = { apiVersion: resource.apiVersion, kind: resource.kind, ...checkName(resource, given) };
      await callers.require(user, access("get", resource, ref));
      if (!sight.shows(ref.namespace, cluster)) throw noSuchCluster;
      if (catalog.worksOf(identityOf(ref)).has(cluster)) {
        return { code: status.ALREADY_EXISTS, why: "the hub delivers it there already" };
      }
      const question = { object: refView(ref), selection: undefined };
      const { objectJson } = await agents.askOnce(cluster, "read", question, ended).catch((error: unknown) => {
        throw error instanceof Refusal
          ? new Refusal(status.FAILED_PRECONDITION, `${cluster}: ${error.message}`)
          : error;
      });
      if (!objectJson) return { code: status.NOT_FOUND, why: `it does not exist in ${cluster}` };
      const live = parseJson<Manifest>(objectJson);
      // An agent speaks only for its cluster, and must not put another object in the user's hands.
      if (identityOf({ ...live, ...live.metadata }) !== identityOf(ref)) {
        throw new Refusal(status.FAILED_PRECONDITION, `${cluster} answered with another object`);
      }
      const why = whyNotPromoted(catalog, live);
      if (why) return { code: status.FAILED_PRECONDITION, why };
      // Applying ours would change it wherever it runs, and leaving ours out would overwrite the member's.
      if (await readTemplate(hub, resource, ref)) {
        const advice = "compare the two with towline diff, and give its policy conflictResolution: Overwrite";
        throw new Refusal(status.ALREADY_EXISTS, `the hub has its own ${describe(ref)}; ${advice}`);
      }
      return { live };
    };

    const notes: string[] = [];
    const selectedBy = async (dependency: Dependency, namespace: string): Promise<ObjectRef[]> => {
      const { apiVersion, kind, labelSelector } = dependency;
      const among = refView({ apiVersion, kind, namespace, name: "" });
      await callers.require(user, access("list", resourceOf(hub, among), { namespace }));
      const selection = { among, labelSelectorJson: JSON.stringify(labelSelector), limit: MAX_DEPENDENCIES + 1 };
      try {
        const { names } = await agents.askOnce(cluster, "read", { object: undefined, selection }, ended);
        return names.map((name) => ({ apiVersion, kind, namespace, name }));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        notes.push(`each ${kind} that it selects by labels is left out, since ${cluster} lists none: ${error.message}`);
        return [];
      }
    };

    const found = await find(wanted);
    if (!("live" in found)) throw new Refusal(found.code, `${describe(wanted)} cannot be promoted: ${found.why}`);
    const template = promotedTemplate(catalog, found.live);
    const manifest = manifestOf(template);
    const listed = (dependencies && catalog.interpreter.rulesOf(template).dependencies?.(manifest)) || [];
    const byIdentity = new Map(namedAmong(manifest, listed).map((ref) => [identityOf(ref), ref]));
    for (const each of listed.filter(({ name, labelSelector }) => !name && labelSelector)) {
      const namespace = each.namespace || manifest.metadata.namespace;
      if (!namespace || isForeign(manifest, each) || byIdentity.size > MAX_DEPENDENCIES) continue;
      for (const ref of await selectedBy(each, namespace)) byIdentity.set(identityOf(ref), ref);
    }
    byIdentity.delete(template.identity);
    const needs = [...byIdentity.values()];
    if (needs.length > MAX_DEPENDENCIES) {
      throw new Refusal(
        status.INVALID_ARGUMENT,
        `it has ${needs.length} dependencies, and the limit is ${MAX_DEPENDENCIES}`,
      );
    }
    const templates = [template];
    for (const ref of needs) {
      const each = await find(ref);
      if ("live" in each) templates.push(promotedTemplate(catalog, each.live));
      else notes.push(`${describe(ref)} is left out: ${each.why}`);
    }
    if (templates.some((each) => catalog.interpreter.rulesOf(each).isSecret))
      notes.push("the output holds the values of a Secret");

    const { namespace: name } = template.metadata;
    const lacksNamespace = name !== undefined && !(await hub.client.get(NAMESPACES, { name }));
    // The policy goes first, so that no other takes the template meanwhile.
    const ahead = [
      lacksNamespace ? { apiVersion: "v1", kind: "Namespace", metadata: { name } } : [],
      promotingPolicy(catalog, template, cluster, dependencies),
    ];
    return {
      objectsJson: [
        ...ahead.flat().map((each) => JSON.stringify(each)),
        ...templates.toReversed().map(({ manifestJson }) => manifestJson),
      ],
      notes: [...notes, ...promotionNotes(catalog, templates)],
    };
  });
}
