import type { TObject } from "@sinclair/typebox";
import type { Resource } from "../client/resources.ts";
import { type Manifest, splitApiVersion } from "../meta/objects.ts";
import type { ObjectOf } from "./schema.ts";

/**
 * api/ holds the kinds that Towline serves, and what its programs must agree on about them. Each kind has one schema,
 * from which both its type and its CRD come.
 */

export interface Column {
  readonly name: string;
  readonly jsonPath: string;
  readonly type?: "string" | "integer" | "date";
  /** 1 shows only with `-o wide`. */
  readonly priority?: 1;
}

/** A kind that the hub installs. */
export interface KindDefinition<S extends TObject = TObject> extends Resource<ObjectOf<S>> {
  readonly shortNames?: readonly string[];
  /** More versions with the same schema. The one in `apiVersion` is stored. */
  readonly alsoServedAs?: readonly string[];
  readonly schema: S;
  readonly columns?: readonly Column[];
}

export function defineKind<S extends TObject>(definition: Omit<KindDefinition<S>, "type">): KindDefinition<S> {
  return definition;
}

/** The cluster-scoped kind with the same fields: ClusterResourceBinding, `crb`, for ResourceBinding, `rb`. */
export function clusterTwin<S extends TObject>(definition: KindDefinition<S>): KindDefinition<S> {
  const { kind, plural, shortNames } = definition;
  const names = {
    kind: `Cluster${kind}`,
    plural: `cluster${plural}`,
    shortNames: shortNames?.map((name) => `c${name}`),
  };
  return { ...definition, ...names, namespaced: false };
}

export function conditionColumn(type: string): Column {
  return { name: type, jsonPath: `.status.conditions[?(@.type=="${type}")].status` };
}

export function toCrd(definition: Omit<KindDefinition, "type">): Manifest {
  const { apiVersion, kind, plural, namespaced, shortNames, schema, columns = [], alsoServedAs = [] } = definition;
  const { group, version } = splitApiVersion(apiVersion);
  const age: Column = { name: "Age", jsonPath: ".metadata.creationTimestamp", type: "date" };
  const envelope = { apiVersion: { type: "string" }, kind: { type: "string" }, metadata: { type: "object" } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        shortNames,
        categories: ["towline"],
      },
      versions: [version, ...alsoServedAs].map((name) => ({
        name,
        served: true,
        storage: name === version,
        schema: { openAPIV3Schema: { ...schema, properties: { ...envelope, ...schema.properties } } },
        subresources: "status" in schema.properties ? { status: {} } : undefined,
        additionalPrinterColumns: [...columns, age].map((column) => ({ type: "string", ...column })),
      })),
    },
  };
}
