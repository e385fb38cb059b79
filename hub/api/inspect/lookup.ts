import { status } from "@grpc/grpc-js";
import { BUNDLES } from "../../../kube/api/bundle.ts";
import { isInstalledOnDemand } from "../../../kube/api/services.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import type { ServedResource } from "../../../kube/client/served.ts";
import {
  describe,
  groupKind,
  identityOf,
  type Manifest,
  type ObjectName,
  type ObjectRef as Ref,
  refOf,
} from "../../../kube/meta/objects.ts";
import type { ObjectRef } from "../../../proto/towline/v1/status.ts";
import type { AgentCalls } from "../../gateway/agent-calls.ts";
import { isBundleIdentity } from "../../model/bundle.ts";
import { type Template, toTemplate } from "../../model/template.ts";
import { objectsIn, templateOf } from "../../model/work.ts";
import { access, type Callers, type User } from "../../server/callers.ts";
import { Refusal } from "../../server/handlers.ts";
import type { Catalog } from "../../state/catalog.ts";
import type { Uses } from "../../state/state.ts";
import { byHolder } from "../../state/work-cache.ts";

/** What the handlers of this folder work with. */
export interface InspectContext
  extends Uses<"catalog" | "clusters" | "discovery" | "interpreter" | "withdrawalLimit" | "works"> {
  readonly callers: Callers;
  readonly agents: Pick<AgentCalls, "ask" | "askOnce">;
}

export function requireCatalog({ catalog }: Uses<"catalog">): Catalog {
  if (!catalog) throw new Refusal(status.FAILED_PRECONDITION, "a hub in host mode has no templates or policies");
  return catalog;
}

export function resourceOf({ discovery }: Uses<"discovery">, { apiVersion, kind }: ObjectRef): ServedResource {
  const versions = apiVersion
    ? discovery.versionsOf(groupKind({ apiVersion, kind }))
    : [...discovery.served.values()].flat().filter((each) => each.kind === kind);
  if (!versions[0]) throw new Refusal(status.NOT_FOUND, `the hub does not serve the kind "${kind}"`);
  const groups = new Set(versions.map(groupKind));
  if (groups.size > 1) {
    throw new Refusal(status.INVALID_ARGUMENT, `"${kind}" needs an apiVersion: there are ${[...groups].join(" and ")}`);
  }
  return versions[0];
}

export function checkName(resource: Resource, { namespace, name }: ObjectName): ObjectName {
  const parts = resource.namespaced ? [namespace ?? "", name] : [name];
  if (parts.some((part) => /^\.{0,2}$|[/%]/.test(part))) {
    const needs = resource.namespaced ? "a valid namespace and name" : "a valid name";
    throw new Refusal(status.INVALID_ARGUMENT, `${describe({ ...resource, namespace, name })} needs ${needs}`);
  }
  return { namespace: resource.namespaced ? namespace : undefined, name };
}

/** Resolves a request's template, for a user who may get it and its `records`, such as bindings, in its namespace. */
export async function authorizeTemplate(
  hub: InspectContext,
  user: User,
  ref: ObjectRef,
  records: (namespace: string | undefined) => Resource,
): Promise<{ resource: ServedResource; name: ObjectName }> {
  const resource = resourceOf(hub, ref);
  const name = checkName(resource, ref);
  await hub.callers.require(user, access("get", resource, name));
  await hub.callers.require(user, access("get", records(name.namespace), { namespace: name.namespace }));
  return { resource, name };
}

/** Says that an object is no template, and where else to look for it. `absence` is as in "does not exist on the hub". */
export function notFound({ works, interpreter }: Uses<"works" | "interpreter">, ref: Ref, absence: string): Refusal {
  const identity = identityOf(ref);
  const holder = works
    .find(byHolder, `Namespace/${ref.namespace}`)
    .filter((work) => isBundleIdentity(templateOf(work) ?? ""))
    .find((work) => objectsIn(interpreter, work)?.some((object) => identityOf(refOf(object)) === identity));
  // From `Bundle.towline.dev/shop/web` to `bundle/web`.
  const bundle =
    holder &&
    templateOf(holder)
      ?.replace(/\..*\//, "/")
      .toLowerCase();
  const other = ref.kind === BUNDLES.kind ? `; a ClusterBundle is named as clusterbundle/${ref.name}` : "";
  // Neither an automatic import nor an export that was made in a member is on the hub.
  const shared = isInstalledOnDemand(ref) ? "; for one that exists only in members, see: towline get services" : "";
  const message = bundle
    ? `${describe(ref)} is delivered as part of ${bundle}; ask about that, and for its logs add --object`
    : `${describe(ref)} ${absence}${other}${shared}`;
  return new Refusal(status.NOT_FOUND, message);
}

/** Only the leader caches templates, so a question that any replica may get reads them from the API server. */
export async function readTemplate(
  { client, interpreter }: Uses<"interpreter">,
  resource: Resource,
  name: ObjectName,
): Promise<Template | undefined> {
  const object = await client.get(resource as Resource<Manifest>, name);
  return object && toTemplate(interpreter, object);
}
