import { EVENTS, PODS } from "../../../kube/client/builtin.ts";
import type { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { dig, digObjects, isObject } from "../../../kube/meta/json.ts";
import { groupKind, type Manifest } from "../../../kube/meta/objects.ts";
import { shown } from "../shown.ts";

const HIDDEN = "[hidden]";
const STATUS_LISTS = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];
/** The reasons under which a kubelet quotes what a probe or a lifecycle hook wrote. */
const QUOTING = [
  "Unhealthy",
  "ProbeWarning",
  "ContainerProbeWarning",
  "FailedPostStartHook",
  "FailedPreStopHook",
  "PostStartHookError",
];
const WHICH_PROBE = /^(Liveness|Readiness|Startup) probe (failed|errored|warning)/;

function hideOutput(object: Manifest): void {
  if (groupKind(object) === groupKind(EVENTS) && QUOTING.includes(String(object.reason))) {
    const probe = WHICH_PROBE.exec(String(object.message))?.[0];
    object.message = probe ? `${probe}: ${HIDDEN}` : HIDDEN;
  }
  if (groupKind(object) !== groupKind(PODS)) return;
  for (const status of STATUS_LISTS.flatMap((list) => digObjects(object, "status", list))) {
    for (const state of [status.state, status.lastState]) {
      const [terminated, waiting] = [dig(state, "terminated"), dig(state, "waiting")];
      if (isObject(terminated) && terminated.message) terminated.message = HIDDEN;
      if (isObject(waiting) && QUOTING.includes(String(waiting.reason))) waiting.message = HIDDEN;
    }
  }
}

/**
 * What may leave the cluster of an object, which this changes. A Secret's values never do. What a container, its probe
 * or its hook wrote may hold anything that the pod can read, so it goes only where logs would.
 */
export function redactedJson(interpreter: Interpreter, object: Manifest, withOutput: boolean): string {
  if (interpreter.rulesOf(object).isSecret) return shown(interpreter, object, undefined).beforeJson;
  if (!withOutput) hideOutput(object);
  return JSON.stringify({ ...object, metadata: { ...object.metadata, managedFields: undefined } });
}
