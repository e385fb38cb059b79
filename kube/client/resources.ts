import { TerminalError } from "../meta/errors.ts";
import type { KubeObject, ObjectName } from "../meta/objects.ts";

/** Where a server keeps one kind. `T` is the type of its objects. */
export interface Resource<T extends KubeObject = KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** Never set: it only carries the type. */
  readonly type?: T;
}

/** Escapes text for a URL path. An empty or dotted segment would address something else, such as a collection. */
export function segment(text: string): string {
  if (text === "" || text === "." || text === ".." || /[/%]/.test(text) || !text.isWellFormed()) {
    throw new TerminalError("InvalidName", `${JSON.stringify(text)} cannot be a name in Kubernetes`);
  }
  return encodeURIComponent(text);
}

export function groupVersionPath(apiVersion: string): string {
  const parts = apiVersion.split("/");
  return `${parts.length === 1 ? "/api" : "/apis"}/${parts.map(segment).join("/")}`;
}

/** Without a namespace, the collection across all namespaces. */
export function collectionPath(resource: Resource, namespace?: string): string {
  const scope = resource.namespaced && namespace ? `/namespaces/${segment(namespace)}` : "";
  return `${groupVersionPath(resource.apiVersion)}${scope}/${resource.plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: ObjectName, subresource?: string): string {
  return `${collectionPath(resource, namespace)}/${segment(name)}${subresource ? `/${subresource}` : ""}`;
}
