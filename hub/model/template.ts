import type { Content } from "../../kube/api/content.ts";
import { Annotation, clusterOfNamespace, HUB_NAMESPACE, Label } from "../../kube/api/keys.ts";
import { type Retain, retainOf } from "../../kube/api/retain.ts";
import { LAST_APPLIED } from "../../kube/kinds/assigned.ts";
import { isOurKind } from "../../kube/kinds/custom-resource-definition.ts";
import { follow, undeclared } from "../../kube/kinds/defaults.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import type { Allocations, CountOrigin } from "../../kube/kinds/rules.ts";
import { hashJson, isObject, type JsonObject, parseJson } from "../../kube/meta/json.ts";
import { groupKind, identityOf, type KubeObject, type Manifest, refOf } from "../../kube/meta/objects.ts";
import { extractContent, isBundle } from "./bundle.ts";

/** What made an object that no user declared. `Hub` is a guess, since a user who sets no field leaves no trace. */
export type Maker = "Controller" | "Helm" | "Hub";

/** A user's object on the hub, as the hub keeps it. */
export interface Template extends KubeObject {
  readonly identity: string;
  /** What the user declared: the object without its status, and without what the hub's API server assigned. */
  readonly manifestJson: string;
  readonly hash: string;
  readonly status: JsonObject;
  readonly madeBy?: Maker | undefined;
  /** For a Bundle with inline manifests: their content, which `manifestJson` names in their place. */
  readonly inline?: Content | undefined;
  readonly retain?: Retain | undefined;
  readonly allocations?: Allocations | undefined;
  readonly countOrigin?: CountOrigin | undefined;
  /** The ids of the derived defaults that the user did not declare. */
  readonly defaulted?: readonly string[] | undefined;
  /** Set by the plan where a copy with this count yields to its member's autoscaler. */
  readonly yieldingCount?: number | undefined;
  /** It is missing from a list, but was not seen being deleted. */
  readonly vanished?: true;
}

/** Each says something about the hub's copy alone. The first may also hold a second copy of a large object. */
const LOCAL_ANNOTATIONS = [
  LAST_APPLIED,
  Annotation.workName,
  Annotation.workNamespace,
  Annotation.revision,
  Annotation.created,
  Annotation.retained,
  Annotation.yieldsReplicas,
  Annotation.declaredEntries,
  Annotation.foo,
];

const CONTROL_PLANE = ["kube-apiserver", "kube-controller-manager", "towline-hub"];

function makerOf({ type, metadata: { name, ownerReferences, managedFields } }: Manifest): Maker | undefined {
  if (ownerReferences?.some(({ controller }) => controller)) return "Controller";
  // Helm keeps its releases in Secrets of this type, or in ConfigMaps with such names.
  if (type === "helm.sh/release.v1" || name.startsWith("sh.helm.release.v1.")) return "Helm";
  const isBuiltIn = managedFields?.length && managedFields.every(({ manager = "" }) => CONTROL_PLANE.includes(manager));
  return isBuiltIn ? "Hub" : undefined;
}

export function toTemplate(interpreter: Interpreter, object: Manifest): Template {
  const { apiVersion, kind, metadata, status } = object;
  const { name, namespace, uid, resourceVersion, generation, deletionTimestamp, finalizers } = metadata;
  const kept = { name, namespace, uid, resourceVersion, generation, deletionTimestamp, finalizers };
  const hubLabels = metadata.labels && { ...metadata.labels };

  const madeBy = makerOf(object);
  const rules = interpreter.rulesOf(object);
  const allocations = rules.allocations?.(object);
  const countOrigin = rules.countOrigin?.(object);
  const defaults = undeclared(object, rules.derivedDefaults?.(object) ?? []);
  for (const each of defaults) follow(each);
  rules.strip?.(object);
  const inline = isBundle(object) && extractContent(object);
  const { labels, annotations } = metadata;
  for (const key of LOCAL_ANNOTATIONS) delete annotations?.[key];
  const manifest = { ...object, metadata: { name, namespace, labels, annotations }, status: undefined };
  if (Object.keys(labels ?? {}).length === 0) manifest.metadata.labels = undefined;
  if (Object.keys(annotations ?? {}).length === 0) manifest.metadata.annotations = undefined;
  return {
    apiVersion,
    kind,
    metadata: { ...kept, labels: hubLabels },
    identity: identityOf(refOf(object)),
    manifestJson: JSON.stringify(manifest),
    hash: hashJson(manifest),
    status: isObject(status) ? status : {},
    retain: retainOf(manifest),
    ...(madeBy && { madeBy }),
    ...(inline && { inline }),
    ...(countOrigin && { countOrigin }),
    ...(defaults.length > 0 && { defaulted: defaults.map(({ id }) => id) }),
    ...(allocations && { allocations }),
  };
}

/** A copy of the manifest that the caller may change. */
export function manifestOf(template: Template): Manifest {
  return parseJson(template.manifestJson);
}

/** A terminating Namespace still has objects in it, so it counts as deleted only once it has gone. */
export function isDeleted(interpreter: Interpreter, template: Template): boolean {
  return template.metadata.deletionTimestamp !== undefined && !interpreter.rulesOf(template).holdsOthers;
}

export function isSystemNamespace(name: string): boolean {
  const reserved = [HUB_NAMESPACE, "towline-agent", "karmada-system", "karmada-cluster"];
  return reserved.includes(name) || name.startsWith("kube-") || clusterOfNamespace(name) !== undefined;
}

/** Objects that every cluster has its own of, and those of the hub itself. No policy can select them. */
export function isReserved(interpreter: Interpreter, template: Template): boolean {
  const { name, namespace, labels } = template.metadata;
  const rules = interpreter.rulesOf(template);
  return (
    isSystemNamespace(rules.isNamespace ? name : (namespace ?? "")) ||
    (isOurKind(groupKind(template)) && !isBundle(template)) ||
    labels?.["kubernetes.io/bootstrapping"] === "rbac-defaults" ||
    Boolean(rules.isReserved?.(template.metadata))
  );
}

/** Whether it is a Namespace that goes to every cluster without a policy. */
export function goesEverywhere(interpreter: Interpreter, template: Template): boolean {
  const { name, labels } = template.metadata;
  const { isNamespace } = interpreter.rulesOf(template);
  const skipped = labels?.[Label.skipAutoPropagation]?.toLowerCase() === "true";
  return Boolean(isNamespace) && name !== "default" && !skipped && !isReserved(interpreter, template);
}
