import { Label } from "../../kube/api/keys.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { canonicalJson, cloneJson, isObject, type JsonObject, jsonEqual } from "../../kube/meta/json.ts";
import type { Manifest } from "../../kube/meta/objects.ts";
import { TRACKING_ANNOTATIONS } from "../apply/wanted.ts";

/** What may leave the cluster of an object before and after a dry run. */

const BOOKKEEPING = ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"];
/** Annotations in which tools keep a copy of the whole object. */
const COPY = /last-?applied|\/(original|applied)$/i;

function tidied(object: Manifest): Manifest {
  const { status: _, ...copy } = cloneJson(object);
  const metadata = copy.metadata as Manifest["metadata"] & JsonObject;
  for (const field of BOOKKEEPING) delete metadata[field];
  for (const key of TRACKING_ANNOTATIONS) delete metadata.annotations?.[key];
  delete metadata.labels?.[Label.managed];
  for (const field of ["annotations", "labels"] as const) {
    if (Object.keys(metadata[field] ?? {}).length === 0) delete metadata[field];
  }
  return copy;
}

function masked(own: unknown, other: unknown, side: string): string {
  return other === undefined || jsonEqual(own, other) ? "***" : `*** (${side})`;
}

function maskedMap(own: JsonObject, other: unknown, side: string, isSecret: (key: string) => boolean): JsonObject {
  const theirs = new Map(Object.entries(isObject(other) ? other : {}));
  return Object.fromEntries(
    Object.entries(own).map(([key, value]) => [key, isSecret(key) ? masked(value, theirs.get(key), side) : value]),
  );
}

function withoutValues(interpreter: Interpreter, own: Manifest, other: Manifest | undefined, side: string): JsonObject {
  if (!interpreter.rulesOf(own).isSecret) return own;
  const values = (field: string): unknown => {
    const map = own[field];
    if (isObject(map)) return maskedMap(map, other?.[field], side, () => true);
    return map === undefined ? undefined : masked(map, other?.[field], side);
  };
  const { annotations: copies } = own.metadata;
  const annotations = copies && maskedMap(copies, other?.metadata.annotations, side, (key) => COPY.test(key));
  return { ...own, metadata: { ...own.metadata, annotations }, data: values("data"), stringData: values("stringData") };
}

/** Equal text where nothing changes. A Secret's value is `***`, with its side added where the two differ. */
export function shown(
  interpreter: Interpreter,
  before: Manifest | undefined,
  after: Manifest | undefined,
): { beforeJson: string; afterJson: string } {
  return {
    beforeJson: before ? canonicalJson(withoutValues(interpreter, tidied(before), after, "before")) : "",
    afterJson: after ? canonicalJson(withoutValues(interpreter, tidied(after), before, "after")) : "",
  };
}
