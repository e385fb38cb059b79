import { type QueryKey, type UseQueryOptions, useQuery } from "@tanstack/react-query";
import type { Right } from "../../cli/ui/rights.ts";
import type { Problem } from "../../cli/ui/wire.ts";
import { problemOf, trpc } from "./client.tsx";
import { useConnection } from "./connection.ts";

/** How something that a screen shows has fared. */
export interface Source {
  readonly state: "loading" | "ready" | "denied" | "failed";
  /** Why it is denied, failed or stale. */
  readonly error?: Problem | undefined;
  /** It is ready, but is what the hub last said, and may have changed since. */
  readonly stale: boolean;
}

export interface Answer<Data> extends Source {
  /** Present while it is ready. */
  readonly data: Data | undefined;
}

const REFRESH_MS = 5_000;
const RIGHTS_REFRESH_MS = 60_000;

/** The answer to a query. It is asked again every few seconds, unless its options set `refetchInterval`. */
export function useAnswer<Fetched, Failure, Data, Key extends QueryKey>(
  options: UseQueryOptions<Fetched, Failure, Data, Key>,
): Answer<Data> {
  const query = useQuery({ refetchInterval: REFRESH_MS, ...options });
  const connection = useConnection();
  const error = query.error ? problemOf(query.error) : connection.error;
  const { data } = query;
  if (!error) return { state: data === undefined ? "loading" : "ready", data, stale: false };
  if (error.kind === "denied") return { state: "denied", data: undefined, error, stale: false };
  if (data === undefined || error.kind === "not-found")
    return { state: "failed", data: undefined, error, stale: false };
  return { state: "ready", data, error, stale: true };
}

/** Whether the user has all of these rights. It is false until that is known. */
export function useMay(...rights: Right[]): boolean {
  const options = { staleTime: RIGHTS_REFRESH_MS, refetchInterval: RIGHTS_REFRESH_MS };
  return useQuery(trpc.session.may.queryOptions(rights, options)).data === true;
}
