import { dig, isObject, jsonEqual } from "../../kube/meta/json.ts";
import type { Failure } from "./failure.ts";

/** Finds the fields that a member accepts but does not store, as it does where their feature gate is off. */

const MAX_NAMED = 5;

/** The server omits a zero, and a list or map that holds nothing else. */
function saysSomething(value: unknown): boolean {
  return isObject(value) || Array.isArray(value) ? Object.values(value).some(saysSomething) : Boolean(value);
}

/** Items are paired by name. Without one, or where it repeats, they are paired only if the list has kept its length. */
function pairItems(declared: readonly unknown[], stored: readonly unknown[]): unknown[] {
  const byName = Map.groupBy(stored, (item) => dig(item, "name"));
  const ownByName = Map.groupBy(declared, (item) => dig(item, "name"));
  return declared.map((item, index) => {
    const name = dig(item, "name");
    const isUnique = name !== undefined && byName.get(name)?.length === 1 && ownByName.get(name)?.length === 1;
    if (isUnique) return byName.get(name)?.[0];
    return declared.length === stored.length && dig(stored[index], "name") === name ? stored[index] : undefined;
  });
}

function* missing(declared: unknown, stored: unknown, path: string): Generator<string> {
  if (Array.isArray(declared) && Array.isArray(stored)) {
    // Most lists come back as they were sent, and pairing a long one is slow.
    if (jsonEqual(declared, stored)) return;
    for (const [index, match] of pairItems(declared, stored).entries())
      yield* missing(declared[index], match, `${path}[${index}]`);
  } else if (isObject(declared) && isObject(stored)) {
    for (const [name, value] of Object.entries(declared)) {
      const child = path ? `${path}.${name}` : name;
      if (Object.hasOwn(stored, name)) yield* missing(value, stored[name], child);
      else if (saysSomething(value)) yield child;
    }
  }
}

/** The first few paths that the manifest sets and the server's answer lacks. Undefined where there is none. */
export function droppedPaths(manifest: unknown, answer: unknown): string[] | undefined {
  const paths = [...missing(manifest, answer, "").take(MAX_NAMED)];
  return paths.length > 0 ? paths : undefined;
}

export function droppedFailure(paths: readonly string[] | undefined): Failure | undefined {
  if (!paths) return undefined;
  const message = `the member accepted it but dropped ${paths.join(", ")}; a feature gate may be off there, or a webhook removed it`;
  return { reason: "FieldDropped", message, retry: false };
}
