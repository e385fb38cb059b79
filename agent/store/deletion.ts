import { Annotation } from "../../kube/api/keys.ts";
import { retainOf } from "../../kube/api/retain.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { type ObjectRef, refOf } from "../../kube/meta/objects.ts";
import type { Retention } from "../../proto/towline/v1/agent.ts";
import { lacksContent, readableManifests } from "./content.ts";
import { type Order, type StoredWork, specOf } from "./record.ts";

/** A deletion never waits for content, so it goes by what the agent has. */

type Source = Pick<Order, "specJson" | "content">;

/** An order to delete that names content which never arrived is about the manifests that are held. */
export function sourceOfDeletion(offered: Source, held: StoredWork | undefined): Source {
  if (!held || !lacksContent(offered)) return offered;
  const { workload, bundle } = specOf(held);
  return { specJson: JSON.stringify({ ...specOf(offered), workload, bundle }), content: held.content };
}

/** What stays in a withdrawal. Where the manifests cannot be read, any of the `known` objects might be data. */
export function judgeRetention(
  interpreter: Interpreter,
  { reason, objects, claimOwners, leftToAgent, retain }: Retention,
  source: Source,
  known: readonly ObjectRef[],
): Order["retention"] {
  if (!leftToAgent) return { reason, objects, claimOwners };
  const manifests = readableManifests(source);
  if (!manifests) {
    return {
      reason,
      objects: known.map(({ apiVersion, kind, namespace, name }) => ({ apiVersion, kind, namespace, name })),
    };
  }
  // On the stream, a Work without the annotation has an empty string.
  const byWork = retain === "" ? undefined : retainOf({ metadata: { annotations: { [Annotation.retain]: retain } } });
  const those = (test: "isRetained" | "sparesClaims"): ObjectRef[] =>
    manifests.filter((manifest) => interpreter[test](manifest, byWork)).map(refOf);
  return { reason, objects: those("isRetained"), claimOwners: those("sparesClaims") };
}
