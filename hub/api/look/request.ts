import { status } from "@grpc/grpc-js";
import { RESOURCE_BINDINGS } from "../../../kube/api/binding.ts";
import { EVENTS, PODS } from "../../../kube/client/builtin.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import type { ObjectRef } from "../../../kube/meta/objects.ts";
import { parseSelector } from "../../../kube/meta/selectors.ts";
import type { LookRequest } from "../../../proto/towline/v1/inspect.ts";
import { Subject } from "../../../proto/towline/v1/look.ts";
import { isBundle } from "../../model/bundle.ts";
import { type Attributes, access } from "../../server/callers.ts";
import { Refusal } from "../../server/handlers.ts";
import type { Uses } from "../../state/state.ts";
import { LOOK_TIMEOUT_MS } from "../../timings.ts";
import { checkName, resourceOf } from "../inspect/lookup.ts";
import { isFoo } from "../status/foos.ts";

/** A request that has been checked. */
export interface Look extends Pick<LookRequest, "subject" | "clusters" | "labelSelector" | "fieldSelector" | "watch"> {
  /** As the metrics name the subject. */
  readonly label: string;
  /** Empty means each one in which the caller has the rights. */
  readonly namespace: string;
  readonly ref: ObjectRef | undefined;
  readonly timeoutMs: number;
  /** What it takes to see one namespace, or with an empty one all of them. */
  rightsIn(namespace: string): Attributes[];
}

export const SUBJECT_LABELS: ReadonlyMap<Subject, string> = new Map([
  [Subject.SUBJECT_PODS, "pods"],
  [Subject.SUBJECT_EVENTS, "events"],
  [Subject.SUBJECT_USAGE, "usage"],
  [Subject.SUBJECT_OBJECT, "object"],
]);
const NAMESPACE = /^[a-z0-9-]{0,63}$/;
const MAX_FIELD_SELECTOR_LENGTH = 4_096;

/** A Bundle or a Foo is in no member. It stands for the objects that it holds. */
export function holdsObjects(ref: ObjectRef): boolean {
  return isBundle(ref) || isFoo(ref);
}

/** Whoever has this may also see what containers and their probes wrote. */
export function logsRight(namespace: string): Attributes {
  return { ...access("get", RESOURCE_BINDINGS, { namespace }), subresource: "log" };
}

function problemOf(request: LookRequest): string | undefined {
  const { subject, namespace, ref, watch, labelSelector, fieldSelector } = request;
  if (!SUBJECT_LABELS.has(subject)) return "subject is required";
  if (!NAMESPACE.test(namespace)) return `"${namespace}" cannot be a namespace's name`;
  if (ref && namespace) return "give a namespace or a ref, not both";
  if (watch && subject !== Subject.SUBJECT_PODS && subject !== Subject.SUBJECT_EVENTS)
    return "only pods and events can be watched";
  if (subject === Subject.SUBJECT_OBJECT && (!ref || labelSelector || fieldSelector))
    return "one object needs a ref, and takes no selector";
  if (request.timeoutSeconds * 1000 > LOOK_TIMEOUT_MS.most)
    return `the timeout is at most ${LOOK_TIMEOUT_MS.most / 1000} s`;
  if (fieldSelector.length > MAX_FIELD_SELECTOR_LENGTH)
    return `a field selector is at most ${MAX_FIELD_SELECTOR_LENGTH} characters`;
  try {
    parseSelector(labelSelector);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

export function readRequest(hub: Uses<"discovery">, request: LookRequest): Look {
  const problem = problemOf(request);
  if (problem) throw new Refusal(status.INVALID_ARGUMENT, problem);
  const { subject, watch } = request;
  const resource = request.ref && resourceOf(hub, request.ref);
  const ref = request.ref &&
    resource && { apiVersion: resource.apiVersion, kind: resource.kind, ...checkName(resource, request.ref) };
  const isObject = subject === Subject.SUBJECT_OBJECT;
  if (isObject && ref && holdsObjects(ref)) {
    throw new Refusal(status.INVALID_ARGUMENT, `a ${ref.kind} is in no member; name one of its objects`);
  }
  const listed = subject === Subject.SUBJECT_EVENTS ? EVENTS : PODS;
  return {
    ...request,
    ref,
    label: SUBJECT_LABELS.get(subject) ?? "",
    // A Foo's objects may lie in any namespace.
    namespace: ref ? (isFoo(ref) ? "" : (ref.namespace ?? "")) : request.namespace,
    timeoutMs: request.timeoutSeconds * 1000 || LOOK_TIMEOUT_MS.usual,
    rightsIn: (namespace) =>
      isObject && resource
        ? [access("get", resource, ref)]
        : (watch ? ["list", "watch"] : ["list"]).map((verb) => access(verb, listed, { namespace })),
  };
}
