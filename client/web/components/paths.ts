// The page's addresses, and the state that is kept in them.

import { useCallback, useMemo } from "react";
import { useNavigate, useParams, useSearchParams } from "react-router";
import { groupKind } from "../../../kube/meta/objects.ts";
import type { ObjectRef } from "../../index.ts";

/** Stands for the namespace of a cluster-scoped object. No namespace can have this name. */
const NO_NAMESPACE = "-";

type Named = Omit<ObjectRef, "namespace"> & { readonly namespace?: string | undefined };

const segmentsOf = (ref: Named): string =>
  [ref.namespace || NO_NAMESPACE, groupKind(ref), ref.name].map(encodeURIComponent).join("/");

export const clusterPath = (name: string): string => `/clusters/${encodeURIComponent(name)}`;
export const workloadPath = (ref: Named): string => `/workloads/${segmentsOf(ref)}`;
export const rolloutPath = (ref: Named): string => `/rollouts/${segmentsOf(ref)}`;

/** From `Deployment.apps`. That has no version, and the hub reads only the group of `apiVersion`. */
export function typeOfGroupKind(text: string): Pick<ObjectRef, "apiVersion" | "kind"> {
  const [kind = "", ...group] = text.split(".");
  return { apiVersion: group.length > 0 ? `${group.join(".")}/v1` : "v1", kind };
}

/** The object that the address names. */
export function useRouteRef(): ObjectRef {
  const { namespace = "", kind = "", name = "" } = useParams();
  return useMemo(
    () => ({ ...typeOfGroupKind(kind), namespace: namespace === NO_NAMESPACE ? "" : namespace, name }),
    [namespace, kind, name],
  );
}

/** Like useState, for one value in the address's query. The fallback is left out of the address. */
export function useParam(name: string, fallback = ""): [string, (value: string) => void] {
  const [params] = useSearchParams();
  const navigate = useNavigate();
  const set = useCallback(
    (value: string) => {
      // The window's own query, so that two changes in one event both count.
      const next = new URLSearchParams(window.location.search);
      if (value === fallback) next.delete(name);
      else next.set(name, value);
      void navigate({ search: next.toString() }, { replace: true });
    },
    [name, fallback, navigate],
  );
  return [params.get(name) ?? fallback, set];
}
