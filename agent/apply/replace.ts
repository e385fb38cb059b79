import { Annotation } from "../../kube/api/keys.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ignoring, TerminalError } from "../../kube/errors.ts";
import { rulesFor } from "../../kube/kinds/table.ts";
import type { Manifest } from "../../kube/objects.ts";
import type { Resource } from "../../kube/resources.ts";
import { blamedPaths } from "./refusals.ts";
import { readObject } from "./write.ts";

function obstacleTo(manifest: Manifest, live: Manifest): string | undefined {
  const { holdsData, holdsOthers, mayOwnClaims } = rulesFor(manifest);
  const annotation = `the annotation ${Annotation.replace}: "true"`;
  if (holdsData || holdsOthers || mayOwnClaims?.(live))
    return `deleting the object could destroy data, so not even ${annotation} replaces it`;
  const isAllowed = String(manifest.metadata.annotations?.[Annotation.replace]).toLowerCase() === "true";
  return isAllowed ? undefined : `with ${annotation}, the object is deleted and made again`;
}

/** Throws unless an object, whose immutable field caused `refusal`, may be deleted and could then be made again. */
export async function checkReplaceable(
  client: KubeClient,
  resource: Resource<Manifest>,
  manifest: Manifest,
  uid: string | undefined,
  refusal: unknown,
): Promise<void> {
  const obstacle = obstacleTo(manifest, await readObject(client, resource, manifest, uid));
  const fields = [...new Set(blamedPaths(refusal))].join(", ") || "a field";
  if (obstacle) throw new TerminalError("InvalidManifest", `${fields} cannot change; ${obstacle}`, { cause: refusal });
  // The server validates and admits a new object before it finds that the name is taken.
  await client.dryRun().create(resource, manifest).catch(ignoring(409));
}
