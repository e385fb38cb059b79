import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { createTRPCClient, createWSClient, isTRPCClientError, wsLink } from "@trpc/client";
import type { inferRouterInputs, inferRouterOutputs } from "@trpc/server";
import { createTRPCOptionsProxy } from "@trpc/tanstack-react-query";
import type { ReactNode } from "react";
import type { PageRouter } from "../../cli/ui/router.ts";
import { type Problem, SOCKET_PATH, transformer } from "../../cli/ui/wire.ts";

export type Inputs = inferRouterInputs<PageRouter>;
export type Outputs = inferRouterOutputs<PageRouter>;

export const socket = createWSClient({ url: `ws://${location.host}${SOCKET_PATH}` });

/** Calls a procedure at once, as in `api.clusters.cordon.mutate(…)`. */
export const api = createTRPCClient<PageRouter>({ links: [wsLink({ client: socket, transformer })] });

// Loopback works while the browser thinks itself offline.
const queryClient = new QueryClient({
  defaultOptions: { queries: { networkMode: "always", retry: false }, mutations: { networkMode: "always" } },
});

/** Describes a call for `useAnswer`, as in `trpc.workloads.explain.queryOptions(…)`. */
export const trpc = createTRPCOptionsProxy<PageRouter>({ client: api, queryClient });

/** Asks again for every answer on the screen, as after an action. */
export function refresh(): Promise<void> {
  return queryClient.invalidateQueries();
}

export function problemOf(error: unknown): Problem {
  if (!isTRPCClientError<PageRouter>(error)) {
    return { kind: "failed", message: error instanceof Error ? error.message : String(error) };
  }
  return error.data?.problem ?? { kind: "unavailable", message: "the connection to towline ui was lost" };
}

export function HubProvider({ children }: { readonly children: ReactNode }): ReactNode {
  return <QueryClientProvider client={queryClient}>{children}</QueryClientProvider>;
}
