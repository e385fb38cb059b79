import { dig } from "../meta/json.ts";
import { Annotation } from "./keys.ts";
import { shortHash } from "./names.ts";

/** What the annotation `towline.dev/retain` says. */
export type Retain = "true" | "false";

/** Anything but "false" means "true", so that a slip of the pen keeps the object. */
export function retainOf(object: unknown): Retain | undefined {
  const value = dig(object, "metadata", "annotations", Annotation.retain);
  if (value === undefined) return undefined;
  return String(value).trim().toLowerCase() === "false" ? "false" : "true";
}

const RECORD_PREFIX = "towline-retained-";

/** An agent that can retain objects says this in its Hello. */
export const RETAIN_CAPABILITY = "retain";

/** The name under which an agent keeps a retained object, as though a Work of that name held it. */
export function retentionRecordName(uid: string): string {
  return RECORD_PREFIX + shortHash(uid);
}

export function isRetentionRecord(workName: string | undefined): boolean {
  return workName?.startsWith(RECORD_PREFIX) ?? false;
}
