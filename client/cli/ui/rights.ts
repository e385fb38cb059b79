import { type Static, Type } from "@sinclair/typebox";
import { NAMESPACES } from "../../../kube/client/builtin.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { splitApiVersion } from "../../../kube/meta/objects.ts";
import { forEachOrThrow } from "../../../kube/meta/timing.ts";
import { may } from "../access.ts";
import { type Hub, hasCode } from "../connection.ts";

export const Right = Type.Object(
  {
    verb: Type.String(),
    group: Type.Optional(Type.String()),
    /** The plural, as in a Role. */
    resource: Type.String(),
    subresource: Type.Optional(Type.String()),
    namespace: Type.Optional(Type.String()),
    name: Type.Optional(Type.String()),
  },
  { additionalProperties: false },
);
export type Right = Static<typeof Right>;

/** Each namespace takes a watch for each list, and the hub allows a user 64. */
const MAX_NAMESPACES = 15;
const MAX_CANDIDATES = 250;
const PARALLEL_REVIEWS = 8;

/** The context's namespace, those of the user's Tenants, and any others that the user may list, in that order. */
async function candidateNamespaces({ api, kube, namespace }: Hub): Promise<string[]> {
  const [answer, listed = []] = await Promise.all([
    api.listTenants().catch((error: unknown) => {
      if (!hasCode(error, "PERMISSION_DENIED", "FAILED_PRECONDITION")) throw error;
    }),
    kube.list(NAMESPACES, { metadataOnly: true }).catch(ignoring(403)),
  ]);
  const ofTenants = answer?.tenants.flatMap(({ namespaces }) => namespaces) ?? [];
  return [...new Set([namespace, ...ofTenants, ...listed.map(({ metadata }) => metadata.name)])];
}

/** Where a user who may not follow a kind across the hub may follow it. */
export async function ownNamespaces(hub: Hub, { apiVersion, plural }: Resource): Promise<string[]> {
  const candidates = (await candidateNamespaces(hub)).slice(0, MAX_CANDIDATES);
  const right = { group: splitApiVersion(apiVersion).group, resource: plural };
  const allowed = new Set<string>();
  await forEachOrThrow(candidates, PARALLEL_REVIEWS, async (namespace) => {
    const mayDo = (verb: string): Promise<boolean> => may(hub.kube, { ...right, verb, namespace });
    if ((await mayDo("list")) && (await mayDo("watch"))) allowed.add(namespace);
  });
  return candidates.filter((namespace) => allowed.has(namespace)).slice(0, MAX_NAMESPACES);
}
