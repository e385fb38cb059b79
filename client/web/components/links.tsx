import type { ReactNode } from "react";
import { Link } from "react-router";
import { describe, keyOf } from "../../../kube/meta/objects.ts";
import type { ObjectRef } from "../../index.ts";
import { clusterPath, workloadPath } from "./paths.ts";

export function ClusterLink({ name }: { readonly name: string }): ReactNode {
  return (
    <Link to={clusterPath(name)} title={name}>
      {name}
    </Link>
  );
}

/** `shop/web`, and then its kind. It leads to the workload's screen unless `to` says otherwise. */
export function WorkloadLink({ object, to }: { readonly object?: ObjectRef; readonly to?: string }): ReactNode {
  if (!object) return null;
  return (
    <>
      <Link to={to ?? workloadPath(object)} title={describe(object)}>
        {keyOf(object)}
      </Link>{" "}
      <span className="muted small">{object.kind}</span>
    </>
  );
}
