import { Annotation } from "../../kube/api/keys.ts";
import { objectPath } from "../../kube/client/resources.ts";
import type { KindRules } from "../../kube/kinds/rules.ts";
import { ignoring, TerminalError } from "../../kube/meta/errors.ts";
import { cloneJson, dig, type JsonObject } from "../../kube/meta/json.ts";
import type { Manifest } from "../../kube/meta/objects.ts";
import { FIELD_MANAGER, retainedPathOf } from "../observe/managed-fields.ts";
import { blamedPaths } from "./refusals.ts";
import { withRetained } from "./retained-fields.ts";
import { createObject, readObject, type Target } from "./write.ts";

function obstacleTo(rules: KindRules, manifest: Manifest, live: Manifest): string | undefined {
  const { holdsData, holdsOthers, mayOwnClaims } = rules;
  const annotation = `the annotation ${Annotation.replace}: "true"`;
  if (holdsData || holdsOthers || mayOwnClaims?.(live))
    return `deleting the object could destroy data, so not even ${annotation} replaces it`;
  const isAllowed = String(manifest.metadata.annotations?.[Annotation.replace]).toLowerCase() === "true";
  return isAllowed ? undefined : `with ${annotation}, the object is deleted and made again`;
}

/** How an object is to be made again. */
export interface Replacement {
  readonly manifest: Manifest;
  /** The replica count, where that is the member's own and not the template's. */
  readonly count?: number;
}

function replacementOf(rules: KindRules, manifest: Manifest, live: Manifest): Replacement {
  const path = retainedPathOf(manifest);
  const count = path && dig(withRetained(rules, manifest, live, []), ...path);
  if (!path || typeof count !== "number" || count === dig(manifest, ...path)) return { manifest };
  const copy = cloneJson(manifest);
  Object.assign(dig(copy, ...path.slice(0, -1)) as JsonObject, { [path.at(-1) as string]: count });
  return { manifest: copy, count };
}

/** Throws unless an object, whose immutable field caused `refusal`, may be deleted and could then be made again. */
export async function checkReplaceable(
  { client, resource, rules }: Target,
  manifest: Manifest,
  uid: string | undefined,
  refusal: unknown,
): Promise<Replacement> {
  const live = await readObject(client, resource, manifest, uid);
  const obstacle = obstacleTo(rules, manifest, live);
  const fields = [...new Set(blamedPaths(refusal))].join(", ") || "a field";
  if (obstacle) throw new TerminalError("InvalidManifest", `${fields} cannot change; ${obstacle}`, { cause: refusal });
  // The server validates and admits a new object before it finds that the name is taken.
  const replacement = replacementOf(rules, manifest, live);
  await client.dryRun().create(resource, replacement.manifest).catch(ignoring(409));
  return replacement;
}

/** A count stays the member's only if it was set through the scale subresource, so it is set there once more. */
export async function createReplacement(target: Target, { manifest, count }: Replacement): Promise<Manifest> {
  const created = await createObject(target, manifest);
  if (count === undefined) return created;
  const { name, namespace } = created.metadata;
  await target.client
    .request({
      method: "PATCH",
      path: objectPath(target.resource, created.metadata, "scale"),
      query: { fieldManager: FIELD_MANAGER },
      body: { apiVersion: "autoscaling/v1", kind: "Scale", metadata: { name, namespace }, spec: { replicas: count } },
      contentType: "application/apply-patch+yaml",
    })
    // An autoscaler may have been quicker, and a narrowed role may lack the subresource.
    .catch(ignoring(403, 404, 409));
  return created;
}
