// What the page and `towline ui` both know of the socket between them. The page bundles this file.

import { parse, stringify } from "devalue";

export const SOCKET_PATH = "/socket";

/** Unlike JSON, this keeps Dates, bigints and Maps. */
export const transformer = {
  serialize: (value: unknown): string => stringify(value),
  deserialize: (text: string): unknown => parse(text),
};

/** Why a call failed. `unavailable` passes by itself. */
export interface Problem {
  readonly kind: "denied" | "not-found" | "conflict" | "unavailable" | "failed";
  readonly message: string;
}
