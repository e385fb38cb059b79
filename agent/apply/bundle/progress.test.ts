import { expect, test } from "vitest";
import { hookOf } from "../../../kube/kinds/helm.ts";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";
import type { Progress } from "../../store/record.ts";
import { advance, begin, eventOf, isDeletedAt, runMark } from "./progress.ts";

/** Takes revisions in turn, each as far as the stage given for it, and lists the events that came up. */
function eventsOf(reached, isRunning) {
  let progress: Progress | undefined;
  return reached.map((stage, at) => {
    progress = begin(progress, `r${at}`, isRunning);
    const events = [eventOf(progress)];
    while (progress.stage !== stage) {
      progress = advance(progress);
      events.push(eventOf(progress));
    }
    return events.filter(Boolean).join();
  });
}

test.each([
  ["an install and an upgrade", ["done", "done"], false, ["pre-install,post-install", "pre-upgrade,post-upgrade"]],
  ["an adopted release", ["done"], true, ["pre-upgrade,post-upgrade"]],
  ["a failed pre-install hook", ["pre", "done"], false, ["pre-install", "pre-install,post-install"]],
  ["an install that never applied", ["main", "done"], false, ["pre-install", "pre-upgrade,post-install"]],
  ["a failed post-install hook", ["post", "done"], false, ["pre-install,post-install", "pre-upgrade,post-install"]],
])("the events of %s", (_, reached, isRunning, events) => {
  expect(eventsOf(reached, isRunning)).toEqual(events);
});

test("a run's mark lasts through its stage, and differs for another stage or a revision that returns", () => {
  const first = begin(undefined, "a", false);
  const returned = begin(begin(first, "b", false), "a", false);
  expect(runMark({ ...first, succeeded: 3 })).toBe(runMark(first));
  expect(new Set([first, advance(advance(first)), returned].map(runMark)).size).toBe(3);
});

const MOMENTS = ["before-hook-creation", "hook-succeeded", "hook-failed"] as const;

test.each([
  ["v1", "ConfigMap", undefined, ["before-hook-creation"]],
  ["v1", "ConfigMap", "hook-succeeded, hook-failed", ["hook-succeeded", "hook-failed"]],
  ["batch/v1", "Job", "hook-failed", ["before-hook-creation", "hook-failed"]],
  ["v1", "Pod", "hook-succeeded", ["before-hook-creation", "hook-succeeded"]],
  ["v1", "PersistentVolumeClaim", undefined, []],
  ["v1", "PersistentVolumeClaim", "hook-succeeded", ["hook-succeeded"]],
  ["v1", "Namespace", MOMENTS.join(), []],
  ["apiextensions.k8s.io/v1", "CustomResourceDefinition", MOMENTS.join(), []],
])("a hook's %s %s with the policy %s is deleted at %j", (apiVersion, kind, policy, moments) => {
  const annotations = { "helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": policy };
  const [hook, rules] = [hookOf({ metadata: { annotations } }), new Interpreter().rulesOf({ apiVersion, kind })];
  expect(MOMENTS.filter((moment) => isDeletedAt(moment, hook, rules))).toEqual(moments);
});
