import { int32, list, opt, struct, text } from "./schema.ts";

/** How causes are stored. The web page bundles causes.ts, and would load the schema library with these. */

const fields = {
  reason: text({ description: "A fixed word, such as CrashLoop or Unschedulable." }),
  message: text(),
  count: int32({ description: "The pods that it affects, or that could not be made." }),
};

export const cause = struct(fields);

export const causeGroup = struct({
  ...fields,
  object: opt(text(), "In a Bundle: the workload or hook that it is about."),
  clusters: list(text(), { description: "The first five that report it." }),
  clusterCount: int32(),
});
