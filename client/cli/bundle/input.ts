// What `bundle apply` refuses or leaves out of its input. Each message names the file and line, and quotes no value.

import { MAX_CONTENT_BYTES, MAX_CONTENT_OBJECTS } from "../../../kube/api/content.ts";
import { describeSkippedHook, hookOf } from "../../../kube/kinds/helm.ts";
import { dig, isObject } from "../../../kube/meta/json.ts";
import { describe, identityOf, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import type { Source } from "../manifests/manifests.ts";
import { placed } from "./scope.ts";

const MAX_NAMED = 5;
const MIB = 2 ** 20;

const titleOf = ({ object, origin }: Source): string => `${origin}: ${describe(refOf(object))}`;

function refuse(problems: readonly string[]): void {
  const more = problems.length > MAX_NAMED ? `; and ${problems.length - MAX_NAMED} more` : "";
  if (problems.length > 0) throw new Error(problems.slice(0, MAX_NAMED).join("; ") + more);
}

/**
 * Leaves out the hooks that never run. Charts give their tests random names, so with them no two renderings would be
 * the same, and each apply would be a new revision.
 */
export function withoutIdleHooks(all: readonly Source[]): { sources: Source[]; warnings: string[] } {
  const warnings = all.flatMap(({ object, origin }) => {
    const hook = describeSkippedHook(object);
    return hook ? `${origin}: this hook will not run: ${hook}` : [];
  });
  return { sources: all.filter(({ object }) => hookOf(object)?.events.length !== 0), warnings };
}

/** An empty Bundle would remove all that it had delivered, and empty input is what a failed command in a pipe gives. */
export function checkSize(sources: readonly Source[]): void {
  if (sources.length === 0) {
    throw new Error(
      "the input holds nothing to deliver, so nothing was changed; did the command before the pipe fail?",
    );
  }
  if (sources.length > MAX_CONTENT_OBJECTS) {
    throw new Error(`the input holds ${sources.length} objects, and a Bundle's limit is ${MAX_CONTENT_OBJECTS}`);
  }
  const bytes = sources.reduce((sum, { object }) => sum + Buffer.byteLength(JSON.stringify(object)), 0);
  if (bytes > MAX_CONTENT_BYTES) {
    const size = Math.ceil((bytes / MIB) * 10) / 10;
    throw new Error(`the input is ${size} MiB as JSON, and a Bundle's limit is ${MAX_CONTENT_BYTES / MIB} MiB`);
  }
}

function malformationOf({ metadata }: Manifest): string | undefined {
  if (typeof (metadata.namespace ?? "") !== "string") return "has a metadata.namespace that is not text; quote it";
  for (const field of ["labels", "annotations"]) {
    const map = dig(metadata, field) ?? {};
    if (!isObject(map)) return `has metadata.${field} that are not a map`;
    const key = Object.keys(map).find((each) => typeof (map[each] ?? "") !== "string");
    if (key !== undefined) return `has a value for "${key}" in metadata.${field} that is not text; quote it`;
  }
  return undefined;
}

interface Scope {
  readonly defaultNamespace: string;
  /** It is a namespaced Bundle. */
  readonly isConfined: boolean;
  readonly clusterKinds: ReadonlySet<string>;
}

/** Throws for manifests that are malformed, that name one object twice, or that leave a Bundle's namespace. */
export function checkObjects(given: readonly Source[], { defaultNamespace, isConfined, clusterKinds }: Scope): void {
  refuse(
    given.flatMap((source) => {
      const problem = malformationOf(source.object);
      return problem ? `${titleOf(source)} ${problem}` : [];
    }),
  );
  const objects = placed(
    given.map(({ object }) => object),
    defaultNamespace,
    clusterKinds,
  );
  const sources = given.map(({ origin }, at) => ({ origin, object: objects[at] as Manifest }));
  // Helm makes a hook's object anew for each event, so hooks for different events may share a name.
  const alike = Map.groupBy(
    sources,
    ({ object }) => `${identityOf(refOf(object))} ${object.metadata.annotations?.["helm.sh/hook"] ?? ""}`,
  );
  refuse(
    [...alike.values()].flatMap(([first, second]) =>
      first && second ? `${titleOf(second)} is also at ${first.origin}` : [],
    ),
  );
  const strays = isConfined ? sources.filter(({ object }) => object.metadata.namespace !== defaultNamespace) : [];
  const [stray] = strays;
  if (!stray) return;
  const others = strays.length > 1 ? `, like ${strays.length - 1} more` : "";
  throw new Error(
    `${titleOf(stray)} is outside the namespace ${defaultNamespace}${others}; that needs --cluster-scoped`,
  );
}
