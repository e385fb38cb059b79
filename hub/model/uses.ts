import { isForeign, namedAmong } from "../../kube/kinds/dependencies.ts";
import { InterpreterError } from "../../kube/kinds/failure.ts";
import { describeOrigin } from "../../kube/kinds/layers.ts";
import type { Dependency, KindRules } from "../../kube/kinds/rules.ts";
import { canonicalJson } from "../../kube/meta/json.ts";
import { identityOf, type KubeObject, type Manifest, refOf } from "../../kube/meta/objects.ts";
import { matchesLabels } from "../../kube/meta/selectors.ts";

/**
 * A use is a dependency as a Work stores and indexes it. For one object, that is its identity. A label selector stands
 * in the place of the name, after a mark that no name may contain. Beside it stands the mark alone, as in
 * `Secret/shop/%`, under which each Secret of that namespace finds the Works that may select it.
 */

const MARK = "%";
/** An object's annotations may take 256 KiB together. */
export const MAX_STORED_USES = 500;
const MAX_STORED_BYTES = 64 * 1024;

/** The use that every Work has which selects objects of this one's kind and namespace by their labels. */
export function selectionKey(object: KubeObject): string {
  return identityOf({ ...refOf(object), name: MARK });
}

/** Whether a use stands for a selection, and not for one object. */
export function isSelection(use: string): boolean {
  return use.includes(`/${MARK}`);
}

/** Whether one of these uses is a selector that matches the object. */
export function isSelectedBy(uses: readonly string[], object: KubeObject): boolean {
  const key = selectionKey(object);
  return uses.some((use) => {
    try {
      return use.startsWith(`${key}{`) && matchesLabels(JSON.parse(use.slice(key.length)), object.metadata.labels);
    } catch {
      // Someone has damaged the annotation.
      return false;
    }
  });
}

function toUses(manifest: Manifest, dependencies: readonly Dependency[]): string[] {
  const selections = dependencies.flatMap((each) => {
    const namespace = each.namespace || manifest.metadata.namespace;
    if (each.name || !each.labelSelector || !namespace || isForeign(manifest, each)) return [];
    const key = identityOf({ ...each, namespace, name: MARK });
    return [key, key + canonicalJson(each.labelSelector)];
  });
  return [...new Set([...namedAmong(manifest, dependencies).map(identityOf), ...selections])];
}

/** What a manifest uses. Where its dependencies are to be `brought`, one that cannot be is an InterpreterError. */
export function usesOf(manifest: Manifest, rules: KindRules, { brought = false } = {}): string[] {
  if (!rules.dependencies) return [];
  const dependencies = rules.dependencies(manifest);
  const uses = toUses(manifest, dependencies);
  const origin = rules.origins?.dependencies;
  if (!origin) return uses;
  const asked = { source: describeOrigin(origin), operation: "dependencies" };
  if (uses.length > MAX_STORED_USES || Buffer.byteLength(JSON.stringify(uses)) > MAX_STORED_BYTES)
    throw new InterpreterError(asked, `there may be ${MAX_STORED_USES} at most, in ${MAX_STORED_BYTES / 1024} KiB`);
  const foreign = brought && dependencies.find((each) => isForeign(manifest, each));
  if (!foreign) return uses;
  const problem = `it names a ${foreign.kind} in the namespace ${foreign.namespace}, and propagateDeps brings only what is in ${manifest.metadata.namespace}`;
  throw new InterpreterError(asked, problem);
}
