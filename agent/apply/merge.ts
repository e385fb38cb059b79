import { dig, isObject, type JsonObject, jsonEqual, parseJson } from "../../kube/meta/json.ts";
import type { Manifest } from "../../kube/meta/objects.ts";
import { isSameItem, union } from "../observe/managed-fields.ts";

/** Works out in the agent what an apply would make of an object, for the cases in which the server cannot. */

/** One place in the object, with the parts of our field set and of the others' that lie there. */
interface Place {
  /** Without list indexes, as in `spec.ports.name`. */
  readonly path: string;
  readonly ours: unknown;
  readonly theirs: unknown;
  /** The paths that the server named when it refused the apply. */
  readonly blamed: readonly string[];
}

function enter(place: Place, key: string): Place {
  const path = key.startsWith("f:") ? `${place.path}${place.path && "."}${key.slice(2)}` : place.path;
  return { path, ours: dig(place.ours, key), theirs: dig(place.theirs, key), blamed: place.blamed };
}

const keysOf = (fields: unknown): string[] => Object.keys(isObject(fields) ? fields : {});

/** What stays of a value that the manifest does not declare. */
function leftOf(live: unknown, place: Place): unknown {
  if (!place.ours) return live;
  // The defaults inside a field go with it.
  if (!place.theirs) return undefined;
  const hasParts = keysOf(place.ours).some((key) => key !== ".");
  if (!hasParts || !(isObject(live) || Array.isArray(live))) return live;
  const left = Array.isArray(live) ? mergeList(live, [], place) : mergeMap(live, {}, place);
  return Object.values(left).some((value) => value !== undefined) ? left : undefined;
}

function mergeMap(live: JsonObject, declared: JsonObject, place: Place): JsonObject {
  const isBlamed = (name: string): boolean => place.blamed.includes(enter(place, `f:${name}`).path);
  // The server may name a union, or either side of it. A whole `spec` or `metadata` is never one.
  const isUnion =
    place.path.includes(".") && (place.blamed.includes(place.path) || Object.keys(declared).some(isBlamed));
  const left = Object.entries(live)
    .filter(([name]) => declared[name] === undefined && !isUnion && !isBlamed(name))
    .map(([name, value]) => [name, leftOf(value, enter(place, `f:${name}`))]);
  const set = Object.entries(declared)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => [name, merge(dig(live, name), value, enter(place, `f:${name}`))]);
  return Object.fromEntries([...left, ...set]);
}

/** A list whose items no field set names is replaced whole. */
function mergeList(live: readonly unknown[], declared: readonly unknown[], place: Place): readonly unknown[] {
  const known = [...keysOf(place.ours), ...keysOf(place.theirs)].find((key) => key.startsWith("k:"));
  if (!known) return declared;
  const names = Object.keys(parseJson<JsonObject>(known.slice(2)));
  const idOf = (item: unknown): JsonObject => Object.fromEntries(names.map((name) => [name, dig(item, name)]));
  const placeOf = (item: unknown): Place => enter(place, `k:${JSON.stringify(idOf(item))}`);
  const set = declared.map((item) => {
    const [match, another] = live.filter((each) => isSameItem(idOf(each), item));
    return match && !another ? merge(match, item, placeOf(match)) : item;
  });
  const clashes = (item: unknown, own: unknown): boolean =>
    keysOf(own).some(
      (name) => place.blamed.includes(`${place.path}.${name}`) && jsonEqual(dig(item, name), dig(own, name)),
    );
  const left = live.filter((item) => {
    const { ours, theirs } = placeOf(item);
    const isKept = !ours || dig(theirs, ".");
    return isKept && !declared.some((own) => isSameItem(idOf(item), own) || clashes(item, own));
  });
  return [...set, ...left];
}

function merge(live: unknown, declared: unknown, place: Place): unknown {
  if (Array.isArray(live) && Array.isArray(declared)) return mergeList(live, declared, place);
  // A map that a field set holds without naming its parts is atomic, as a selector is.
  const isAtomic = [place.ours, place.theirs].some((fields) => jsonEqual(fields, {})) && keysOf(declared).length > 0;
  return isObject(live) && isObject(declared) && !isAtomic ? mergeMap(live, declared, place) : declared;
}

/**
 * The object with what the manifest declares, and without the rest of what we own or of what is `blamed`. Our entry
 * must come first in its managedFields.
 */
export function merged(live: Manifest, manifest: Manifest, blamed: readonly string[] = []): Manifest {
  const [ours, ...others] = (live.metadata.managedFields ?? []).map(({ fieldsV1 = {} }) => fieldsV1);
  const object = mergeMap(live, manifest, { path: "", ours, theirs: others.reduce(union, {}), blamed }) as Manifest;
  const finalizers = new Set([...(live.metadata.finalizers ?? []), ...(manifest.metadata.finalizers ?? [])]);
  return { ...object, metadata: { ...object.metadata, finalizers: [...finalizers] } };
}
