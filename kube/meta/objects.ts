import type { JsonObject } from "./json.ts";

/** meta/ holds what needs no server: JSON, objects and their identities, selectors, quantities and errors. */

export type StringMap = Record<string, string>;

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: JsonObject;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** An object of any kind. */
export interface Manifest extends KubeObject {
  [field: string]: unknown;
}

export interface Secret extends KubeObject {
  type?: string;
  data?: StringMap;
}

export interface ConfigMap extends KubeObject {
  data?: StringMap;
}

export interface ObjectName {
  readonly name: string;
  readonly namespace?: string | undefined;
}

/** Enough to find an object on any server. */
export interface ObjectRef extends ObjectName {
  readonly apiVersion: string;
  readonly kind: string;
}

/** An object's key within its kind. */
export function keyOf({ namespace, name }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function nameOfKey(key: string): ObjectName {
  const slash = key.indexOf("/");
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export function refOf({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace };
}

/** The owner that controls an object. It has at most one. */
export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

/** `Deployment.apps`, or `Service` in the core group: a kind in all its versions. */
export function groupKind({ apiVersion, kind }: { apiVersion: string; kind: string }): string {
  const { group } = splitApiVersion(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** Whether a CRD could define the kind. A group without a dot is always built in. */
export function mayBeCustom({ apiVersion }: { apiVersion: string }): boolean {
  return splitApiVersion(apiVersion).group.includes(".");
}

/** An object's key across kinds. It has no version, since every version is a view of the same object. */
export function identityOf(ref: ObjectRef): string {
  return `${groupKind(ref)}/${keyOf(ref)}`;
}

export function splitIdentity(identity: string): { groupKind: string; key: string } {
  const slash = identity.indexOf("/");
  return { groupKind: identity.slice(0, slash), key: identity.slice(slash + 1) };
}

/** For messages: `Deployment shop/web`. */
export function describe(ref: ObjectRef): string {
  return `${ref.kind} ${keyOf(ref)}`;
}

export function encodeSecretData(data: StringMap): StringMap {
  return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, Buffer.from(text).toString("base64")]));
}

export function decodeSecretData(secret: Secret): StringMap {
  const entries = Object.entries(secret.data ?? {});
  return Object.fromEntries(entries.map(([key, encoded]) => [key, Buffer.from(encoded, "base64").toString()]));
}

/** Orders text by code unit, the same in every locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** The value of an annotation that holds JSON. Undefined where it is absent, or someone has damaged it. */
export function jsonAnnotation({ annotations }: Pick<ObjectMeta, "annotations">, key: string): unknown {
  const text = annotations?.[key];
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}
