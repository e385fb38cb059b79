import type { Resource } from "../../../kube/client/resources.ts";
import { splitApiVersion } from "../../../kube/meta/objects.ts";
import type { AdmissionSpec } from "./fixture.ts";

/** The CEL that the admission policies on tenants' writes share. It keeps to what Kubernetes 1.30 knows. */

/** Whether the caller has a right in the request's namespace. Each argument is an expression. */
export function callerMay(verb: string, group: string, resource: string): string {
  return `authorizer.group(${group}).resource(${resource}).namespace(request.namespace).check(${verb}).allowed()`;
}

/** Creating, updating and deleting these kinds, but not writing their status. */
export function writesOf(resources: readonly Resource[]): AdmissionSpec["matchConstraints"] {
  return {
    resourceRules: resources.map(({ apiVersion, plural }) => ({
      operations: ["CREATE", "UPDATE", "DELETE"],
      apiGroups: [splitApiVersion(apiVersion).group],
      apiVersions: ["*"],
      resources: [plural],
    })),
  };
}

const annotationsOf = (object: string): string => `${object}.metadata.?annotations.orValue({})`;
const ownersOf = (object: string): string => `${object}.metadata.?ownerReferences.orValue([])`;
const keepsOurAnnotations = (from: string, to: string): string =>
  `${annotationsOf(from)}.all(key, !key.startsWith('towline.dev/') ||
    ${to}.metadata.?annotations[?key] == ${from}.metadata.?annotations[?key])`;

/** An update that changes nothing which the hub acts on. */
const MEANS_THE_SAME = `(request.operation == 'UPDATE' && object.?spec == oldObject.?spec &&
  ${keepsOurAnnotations("object", "oldObject")} && ${keepsOurAnnotations("oldObject", "object")})`;

/**
 * Whether a write needs checking. These do not:
 * - an update of labels, finalizers or others' annotations, as by Helm or Flux;
 * - a deletion by someone who may delete everything, as the namespace controller and the garbage collector may. A
 *   change of owners counts as a deletion, since it can have the garbage collector carry one out;
 * - whatever is done by someone who may do everything in the namespace.
 */
export const NEEDS_CHECK = `${MEANS_THE_SAME} && ${ownersOf("object")} == ${ownersOf("oldObject")} ? false :
  !${callerMay(`request.operation == 'DELETE' || ${MEANS_THE_SAME} ? 'delete' : '*'`, "'*'", "'*'")}`;

/** The spec before the write and after it. To take a kind out of a policy is to act on that kind too. */
export const SPECS = "[object, oldObject].filter(each, each != null && has(each.spec)).map(each, each.spec)";

/** The kinds that a spec names, in the form of `groupKind`. Like a selector, it heeds case and ignores the version. */
export function kindsNamedBy(spec: string): string {
  return `(has(${spec}.resource) ? [${spec}.resource] : ${spec}.?resourceSelectors.orValue([])).map(named,
    named.apiVersion.indexOf('/') > 0 ? named.kind + '.' + named.apiVersion.split('/', 2)[0] : named.kind)`;
}
