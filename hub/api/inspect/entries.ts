import type { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { isObject, type JsonObject } from "../../../kube/meta/json.ts";
import { type KubeObject, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import type { Change, DiffResponse } from "../../../proto/towline/v1/inspect.ts";
import type { OutlinedObject } from "../../model/outline.ts";
import type { Template } from "../../model/template.ts";
import type { WorkDraft, WorkEntry } from "../../model/work.ts";
import { refView } from "../status/parts.ts";

/** What the stages of a diff pass to one another. */

/** A Work to try in its member. */
export interface Trial {
  readonly template: Template;
  readonly cluster: string;
  readonly draft: WorkDraft;
  readonly work: WorkEntry | undefined;
  /** Why the change would not reach the cluster at once. */
  readonly message: string;
}

/** One object of a Bundle's Work, as its cluster gets it. */
export interface Part {
  readonly object: OutlinedObject;
  /** Equal where the manifests are. */
  readonly version: string;
  /** Parsed only when it is needed. */
  manifest(): Manifest;
}

export function entry(object: KubeObject | undefined, change: Change, fields: Partial<DiffResponse>): DiffResponse {
  const ref = object && refView(refOf(object));
  return { cluster: "", message: "", beforeJson: "", afterJson: "", ...fields, ref, change };
}

/** A manifest that may be shown. Nothing has checked a Bundle's, so a Secret's fields may have any shape. */
export function withoutValues(interpreter: Interpreter, manifest: Manifest): JsonObject {
  if (!interpreter.rulesOf(manifest).isSecret) return manifest;
  const masked = (values: unknown): unknown =>
    isObject(values) ? Object.fromEntries(Object.keys(values).map((key) => [key, "***"])) : values && "***";
  const { apiVersion, kind, metadata, type, immutable, data, stringData } = manifest;
  // An annotation may hold a copy of the whole object.
  const shown = { ...metadata, annotations: masked(metadata.annotations) };
  return { apiVersion, kind, metadata: shown, type, immutable, data: masked(data), stringData: masked(stringData) };
}
