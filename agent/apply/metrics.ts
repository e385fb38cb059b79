import { Counter } from "prom-client";
import type { Failure } from "./failure.ts";

/** The Applied condition's reasons, without those that only ask for patience. */
const ERROR_REASONS = [
  "AlreadyExists",
  "ApplyFailed",
  "Conflict",
  "Contested",
  "DeleteFailed",
  "FieldDropped",
  "Forbidden",
  "InvalidManifest",
  "OwnedByAnotherWork",
  "StoreFailed",
  "UnknownKind",
];

export const writes = new Counter({
  name: "towline_applies_total",
  help: "Objects written, by action (create, update, adopt or repair).",
  labelNames: ["action"],
});

const errors = new Counter({
  name: "towline_apply_errors_total",
  help: "Objects that a pass over a Work could not apply or remove, by reason.",
  labelNames: ["reason"],
});

// `rate` cannot see the first increase of a series that did not exist before it.
for (const action of ["create", "update", "adopt", "repair"]) writes.inc({ action }, 0);
for (const reason of ERROR_REASONS) errors.inc({ reason }, 0);

export function countErrors(failures: readonly Failure[]): void {
  for (const { reason } of failures) if (ERROR_REASONS.includes(reason)) errors.inc({ reason });
}
