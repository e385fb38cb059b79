import { deflateRawSync, inflateRawSync } from "node:zlib";
import { jsonAnnotation, type ObjectMeta } from "../meta/objects.ts";

/**
 * An API server allows 256 KiB for all of an object's annotations. One that has an entry for each cluster of a large
 * fleet is therefore stored compressed: JSON, raw DEFLATE, then base64. This is a stored format.
 */

const PREFIX = "deflate:";
const MAX_PLAIN_LENGTH = 64 * 1024;
const MAX_UNPACKED_BYTES = 8 * 2 ** 20;

export function packAnnotation(json: string): string {
  return json.length <= MAX_PLAIN_LENGTH ? json : PREFIX + deflateRawSync(json).toString("base64");
}

/** The value, in either form. Undefined where it is absent or damaged. */
export function unpackAnnotation(metadata: Pick<ObjectMeta, "annotations">, key: string): unknown {
  const text = metadata.annotations?.[key];
  if (!text?.startsWith(PREFIX)) return jsonAnnotation(metadata, key);
  try {
    const packed = Buffer.from(text.slice(PREFIX.length), "base64");
    return JSON.parse(inflateRawSync(packed, { maxOutputLength: MAX_UNPACKED_BYTES }).toString());
  } catch {
    return undefined;
  }
}
