import { dig, isObject } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import type { FieldPath, KindRules } from "./rules.ts";

/** Answers that follow from knowing where in an object something lies. */

/** In a pattern: every item of a list, or every value of a map. */
const EACH = "*";

/** The paths in `root` that fit the pattern and hold a value. A list's index is given as text. */
function expandPath(root: unknown, pattern: FieldPath): FieldPath[] {
  let paths: FieldPath[] = [[]];
  for (const step of pattern) {
    paths = paths.flatMap((path) => {
      const parent = dig(root, ...path);
      const keys = step !== EACH ? [step] : isObject(parent) || Array.isArray(parent) ? Object.keys(parent) : [];
      return keys.filter((key) => (dig(parent, key) ?? undefined) !== undefined).map((key) => [...path, key]);
    });
  }
  return paths;
}

/** `parent` with a value at the path, sharing all that is not on the way. Missing maps on the way are made. */
function withValue(parent: unknown, [key, ...rest]: FieldPath, value: unknown): unknown {
  if (key === undefined) return value;
  const child = withValue(dig(parent, key), rest, value);
  if (Array.isArray(parent)) return parent.map((item, index) => (String(index) === key ? child : item));
  return { ...(isObject(parent) ? parent : {}), [key]: child };
}

/** For a kind that keeps its count of replicas in one field. An object without that field's parent stays as it is. */
export function replicasAt(path: FieldPath): Required<Pick<KindRules, "replicas" | "reviseReplicas" | "replicasPath">> {
  return {
    replicasPath: path,
    replicas(manifest) {
      const count = dig(manifest, ...path);
      return typeof count === "number" && Number.isInteger(count) && count >= 0 ? count : undefined;
    },
    reviseReplicas: (manifest, count) =>
      isObject(dig(manifest, ...path.slice(0, -1))) ? (withValue(manifest, path, count) as Manifest) : manifest,
  };
}

/** For a kind whose pod specs lie where these patterns say. */
export function podSpecsAt(...patterns: readonly FieldPath[]): (manifest: Manifest) => FieldPath[] {
  return (manifest) =>
    patterns.flatMap((pattern) => expandPath(manifest, pattern)).filter((path) => isObject(dig(manifest, ...path)));
}

/** Makes `manifest` equal to `result`, for a `retain` that is given a new object. */
export function replaceWith(manifest: Manifest, result: Manifest): void {
  for (const key of Object.keys(manifest)) if (!Object.hasOwn(result, key)) delete manifest[key];
  Object.defineProperties(manifest, Object.getOwnPropertyDescriptors(result));
}
