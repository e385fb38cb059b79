import { Annotation } from "../../../kube/api/keys.ts";
import { admissionPolicy } from "./admission.ts";
import type { Fixture } from "./controller.ts";

/**
 * The admission policy that keeps the hub's API server from depending on a Service. No pod runs behind a Service on the
 * hub, so each call would fail, and with it the write, the discovery or the list that made the call.
 *
 * Webhook configurations are exempt from admission webhooks, but not from admission policies.
 */

interface Caller {
  readonly group: string;
  readonly resources: readonly string[];
  /** CEL for whether the API server would call a Service on account of this object. */
  readonly callsService: (object: string) => string;
  readonly harm: string;
}

const CALLERS: readonly Caller[] = [
  {
    group: "admissionregistration.k8s.io",
    resources: ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"],
    callsService: (object) => `${object}.?webhooks.orValue([]).exists(each, each.?clientConfig.?service.hasValue())`,
    harm: "a webhook that points at a Service would act on the hub's own writes",
  },
  {
    group: "apiregistration.k8s.io",
    resources: ["apiservices"],
    callsService: (object) => `${object}.?spec.?service.hasValue()`,
    harm: "an APIService that points at a Service would break the hub's discovery and its deletion of namespaces",
  },
  {
    group: "apiextensions.k8s.io",
    resources: ["customresourcedefinitions"],
    // With a single version there is nothing to convert, and the webhook is never called.
    callsService: (object) =>
      `(${object}.?spec.?conversion.?webhook.?clientConfig.?service.hasValue() && size(${object}.spec.versions) > 1)`,
    harm: "a conversion webhook that points at a Service would make objects of this kind unreadable on the hub",
  },
];

const ADVICE =
  "since nothing runs behind a Service there. Deliver it to members in a Bundle, with towline bundle apply. " +
  `If it is meant for the hub itself, annotate it with ${Annotation.forHub}=true`;

/** One that calls a Service already stays editable, so that its owner can mend it, and Helm can upgrade it. */
export function hubProtection(): Fixture[] {
  const isMarked = `object.metadata.?annotations[?'${Annotation.forHub}'].orValue('') == 'true'`;
  return admissionPolicy("hub-protection", {
    matchConstraints: {
      resourceRules: CALLERS.map(({ group, resources }) => ({
        operations: ["CREATE", "UPDATE"],
        apiGroups: [group],
        apiVersions: ["*"],
        resources,
      })),
    },
    matchConditions: [{ name: "not-for-the-hub", expression: `!(${isMarked})` }],
    validations: CALLERS.map(({ group, callsService, harm }) => ({
      expression: `request.resource.group != '${group}' || !${callsService("dyn(object)")} ||
        oldObject != null && ${callsService("dyn(oldObject)")}`,
      message: `${harm}, ${ADVICE}`,
    })),
  });
}
