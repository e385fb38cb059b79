import type { ReferenceRule } from "../../api/kind-rule.ts";

/** What several of the shipped rules say alike. */

/** CEL: the object has this condition, with this status, and `also` holds of it as `c`. */
export function hasCondition(type: string, status = "True", also?: string): string {
  const test = [`c.type == '${type}'`, `c.status == '${status}'`, also].filter(Boolean).join(" && ");
  return `(has(status.conditions) && status.conditions.exists(c, ${test}))`;
}

/** CEL: the field is there, and so is each on the way to it. */
export function isSet(field: string): string {
  const keys = field.split(".");
  return keys
    .slice(1)
    .map((_, index) => `has(${keys.slice(0, index + 2).join(".")})`)
    .join(" && ");
}

/** CEL: a number that is left out where it has its usual value. */
export function numberAt(field: string, usual = 0): string {
  return `(${isSet(field)} ? ${field} : ${usual})`;
}

/** CEL: the field is set to one of these texts. */
export function isAmong(field: string, ...texts: readonly string[]): string {
  return `(${isSet(field)} && ${field} in [${texts.map((each) => `'${each}'`).join(", ")}])`;
}

export const READY_GENERATION = '.status.conditions[?(@.type=="Ready")].observedGeneration';

/** What the containers at a path name, where they lie outside a pod template. */
export function namedByContainers(path: string): ReferenceRule[] {
  return [
    { kind: "ConfigMap", name: `${path}.env[*].valueFrom.configMapKeyRef.name` },
    { kind: "ConfigMap", name: `${path}.envFrom[*].configMapRef.name` },
    { kind: "Secret", name: `${path}.env[*].valueFrom.secretKeyRef.name` },
    { kind: "Secret", name: `${path}.envFrom[*].secretRef.name` },
  ];
}

/** What the volumes at a path name, where they lie outside a pod template. */
export function namedByVolumes(path: string): ReferenceRule[] {
  return [
    { kind: "ConfigMap", name: `${path}.configMap.name` },
    { kind: "ConfigMap", name: `${path}.projected.sources[*].configMap.name` },
    { kind: "Secret", name: `${path}.secret.secretName` },
    { kind: "Secret", name: `${path}.projected.sources[*].secret.name` },
    { kind: "PersistentVolumeClaim", name: `${path}.persistentVolumeClaim.claimName` },
  ];
}

/** For a list whose items each give a `kind` and a `name`. */
export function namedByKind(list: string, ...kinds: readonly string[]): ReferenceRule[] {
  return kinds.map((kind) => ({ kind, name: `${list}[?(@.kind=="${kind}")].name` }));
}
