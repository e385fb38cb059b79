import { JOBS } from "../client/builtin.ts";
import { digObjects } from "../meta/json.ts";
import type { KindRules } from "./rules.ts";
import { timesOf, unlessEmpty } from "./status.ts";
import { POD_TEMPLATE_SPEC, runsPods } from "./workload.ts";

const MAX_ACTIVE = 1_000;

export const cronJob: KindRules = {
  ...runsPods(["spec", "jobTemplate", ...POD_TEMPLATE_SPEC]),
  ownsPodsThrough: JOBS,
  health: () => "Healthy",

  sumStatus: ({ members }) => ({
    active: unlessEmpty(members.flatMap(({ status }) => digObjects(status, "active")).slice(0, MAX_ACTIVE)),
    lastScheduleTime: timesOf(members, "lastScheduleTime").at(-1),
    lastSuccessfulTime: timesOf(members, "lastSuccessfulTime").at(-1),
  }),
};
