import { dig, digObjects, isObject, type JsonObject } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { isOnlyDefault, type Step } from "./assigned.ts";
import type { FieldPath } from "./rules.ts";

/**
 * The API server fills in a default once, and keeps it when the field that it followed from changes. These functions
 * keep such a leftover from reaching a member, whether an edit or an override made the change.
 */

/** One field whose default follows from another. */
export interface DerivedDefault {
  /** Names it in every variant of the manifest. Revisions store it, so it must never change. */
  readonly id: string;
  readonly parent: JsonObject;
  readonly field: string;
  /** What the server would give the field now. Undefined where it would give none. */
  readonly value: unknown;
  /** The way to `parent` in managedFields. Without one, the field must follow even where the user declared it. */
  readonly steps?: readonly Step[];
}

/** An image with the tag `latest`, or with neither tag nor digest. */
const LATEST = /(^|\/)[a-z0-9][a-z0-9._-]*(:latest(@.*)?)?$/;

export function podDefaults(manifest: Manifest, path: FieldPath): DerivedDefault[] {
  const spec = dig(manifest, ...path);
  if (!isObject(spec)) return [];
  const pullPolicies = ["initContainers", "containers"].flatMap((list) =>
    digObjects(spec, list).map((parent) => ({
      id: `imagePullPolicy ${parent.name}`,
      parent,
      field: "imagePullPolicy",
      value: LATEST.test(String(parent.image)) ? "Always" : "IfNotPresent",
      steps: [...path, list, { name: parent.name }],
    })),
  );
  return [...pullPolicies, { id: "alias", parent: spec, field: "serviceAccount", value: spec.serviceAccountName }];
}

/** Fields that the server refuses unless `isAllowed`, as it refuses `rollingUpdate` beside the type `Recreate`. */
export function onlyIf(isAllowed: boolean, parent: unknown, ...fields: readonly string[]): DerivedDefault[] {
  if (!isObject(parent)) return [];
  return fields.map((field) => ({ id: field, parent, field, value: isAllowed ? parent[field] : undefined }));
}

export function strategyDefaults(strategy: unknown): DerivedDefault[] {
  return onlyIf((dig(strategy, "type") ?? "RollingUpdate") === "RollingUpdate", strategy, "rollingUpdate");
}

export function follow({ parent, field, value }: DerivedDefault): void {
  if (value === undefined) delete parent[field];
  else parent[field] = value;
}

/** Those that the user is known not to have declared. The object still has its managedFields. */
export function undeclared(object: Manifest, defaults: readonly DerivedDefault[]): DerivedDefault[] {
  return defaults.filter(({ steps, field }) => steps && isOnlyDefault(object, ...steps, field));
}

/** The server copies a pod's `serviceAccountName` to its old alias and back, so the name outlives its removal. */
export function stripEchoedAccount(object: Manifest, path: FieldPath): void {
  const spec = dig(object, ...path);
  const names = ["serviceAccountName", "serviceAccount"];
  if (!isObject(spec) || !spec.serviceAccountName) return;
  if (names.every((name) => isOnlyDefault(object, ...path, name))) for (const name of names) delete spec[name];
}
