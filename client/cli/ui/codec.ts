// How values cross the socket. The page bundles this file.

import { parse, stringify } from "devalue";

/**
 * Plain data goes as JSON. Anything else, such as a Date, a bigint or a Map, goes as a string that starts with a mark.
 * devalue could carry it all, but takes five times as long over a long list.
 */
const MARK = "\0";
const DATE_MARK = `${MARK}@`;

function serialize(value: unknown): unknown {
  if (typeof value === "string" && !value.startsWith(MARK)) return value;
  if (value === null || typeof value === "boolean" || Number.isFinite(value)) return value;
  if (Array.isArray(value)) return value.map(serialize);
  if (value instanceof Date) return DATE_MARK + value.getTime();
  if (value === undefined || Object.getPrototypeOf(value) !== Object.prototype) return MARK + stringify(value);
  const [fields, copy] = [value, {}] as [Record<string, unknown>, Record<string, unknown>];
  for (const key in fields) if (fields[key] !== undefined) copy[key] = serialize(fields[key]);
  return copy;
}

/** Changes what it is given, which has just been parsed. */
function deserialize(value: unknown): unknown {
  if (typeof value === "string" && value.startsWith(MARK)) {
    return value.startsWith(DATE_MARK) ? new Date(Number(value.slice(DATE_MARK.length))) : parse(value.slice(1));
  }
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(deserialize);
  const fields = value as Record<string, unknown>;
  for (const key in fields) fields[key] = deserialize(fields[key]);
  return fields;
}

export const transformer = { serialize, deserialize };
