import { type Packed, unpackContent } from "../../kube/api/blobs.ts";
import { manifestTexts } from "../../kube/api/content.ts";
import { applyEdits } from "../../kube/api/edits.ts";
import { manifestsIn, type WorkSpec } from "../../kube/api/work.ts";
import { messageOf, TerminalError } from "../../kube/meta/errors.ts";
import { type JsonObject, parseJson } from "../../kube/meta/json.ts";
import type { Manifest } from "../../kube/meta/objects.ts";
import { type Order, specOf } from "./record.ts";

/** The hash of the content that a spec names. Most name none, and are not parsed. */
export function contentHashOf({ specJson }: Pick<Order, "specJson">): string | undefined {
  return specJson.includes('"content":{') ? specOf({ specJson }).workload?.content?.hash : undefined;
}

/** Whether the Work names content that the store has lost. */
export function lacksContent(work: Pick<Order, "specJson" | "content">): boolean {
  return !work.content && contentHashOf(work) !== undefined;
}

function editedManifests(content: Packed | undefined, { workload }: WorkSpec): JsonObject[] {
  if (!content || content.hash !== workload?.content?.hash) {
    throw new TerminalError("ContentMissing", "the agent does not have the Work's content, and waits for the hub's");
  }
  try {
    const manifests = manifestTexts(unpackContent(content)).map((text) => parseJson<JsonObject>(text));
    for (const [ordinal, edits] of Map.groupBy(workload.content.edits ?? [], (edit) => edit.ordinal)) {
      const manifest = manifests[ordinal];
      if (!manifest) throw new Error(`there is no manifest ${ordinal} to edit`);
      applyEdits(manifest, edits);
    }
    return manifests;
  } catch (error) {
    // A parser's message quotes the text, which may be a Secret's.
    const why = error instanceof SyntaxError ? "an edit's value is not JSON" : messageOf(error);
    throw new TerminalError("InvalidManifest", why);
  }
}

/**
 * The Work's spec with every manifest inline: those of its content, as edited for this cluster, and then its own. Each
 * call decodes them afresh, so the caller may change them.
 *
 * Throws a TerminalError where the content is missing or an edit does not fit. A Work that is being deleted never
 * throws, since its inventory says what is to go.
 */
export function fullSpecOf(work: Pick<Order, "specJson" | "content" | "deleting">): WorkSpec {
  const spec = specOf(work);
  if (!spec.workload?.content) return spec;
  try {
    const manifests = [...editedManifests(work.content, spec), ...(spec.workload.manifests ?? [])];
    return { ...spec, workload: { ...spec.workload, manifests } };
  } catch (error) {
    if (work.deleting) return spec;
    throw error;
  }
}

/** The Work's well-formed manifests, each with the namespace that it defaults to. Undefined where they cannot be read. */
export function readableManifests(work: Pick<Order, "specJson" | "content">): Manifest[] | undefined {
  try {
    const spec = fullSpecOf({ ...work, deleting: false });
    const manifests = manifestsIn(spec);
    for (const { metadata } of spec.bundle ? manifests : []) metadata.namespace ||= spec.bundle?.defaultNamespace;
    return manifests;
  } catch (error) {
    if (error instanceof TerminalError) return undefined;
    throw error;
  }
}
