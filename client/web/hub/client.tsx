import { QueryClient, QueryClientProvider, type QueryFilters } from "@tanstack/react-query";
import {
  createTRPCClient,
  createWSClient,
  isTRPCClientError,
  TRPCClientError,
  type TRPCLink,
  wsLink,
} from "@trpc/client";
import type { inferRouterInputs, inferRouterOutputs } from "@trpc/server";
import { observable } from "@trpc/server/observable";
import { createTRPCOptionsProxy } from "@trpc/tanstack-react-query";
import type { ReactNode } from "react";
import { transformer } from "../../cli/ui/codec.ts";
import type { PageRouter } from "../../cli/ui/router.ts";
import { type Problem, SOCKET_PATH } from "../../cli/ui/wire.ts";
import { socketKey } from "./key.ts";

export type Inputs = inferRouterInputs<PageRouter>;
export type Outputs = inferRouterOutputs<PageRouter>;

export const UI_LOST: Problem = { kind: "unavailable", message: "the connection to towline ui was lost" };

export const socket = createWSClient({
  url: () => `ws://${location.host}${SOCKET_PATH}?key=${socketKey()}`,
  retryDelayMs: (attempt) => Math.min(attempt * 250, 2_000),
});

/** The socket would keep a call until it is back, and an action must not happen long after its click. */
const failWhileLost: TRPCLink<PageRouter> =
  () =>
  ({ op, next }) =>
    op.type !== "subscription" && socket.connectionState.get().error
      ? observable((observer) => observer.error(new TRPCClientError(UI_LOST.message)))
      : next(op);

/** Calls a procedure at once, as in `api.clusters.cordon.mutate(…)`. */
export const api = createTRPCClient<PageRouter>({ links: [failWhileLost, wsLink({ client: socket, transformer })] });

// Loopback works while the browser thinks itself offline.
const queryClient = new QueryClient({
  defaultOptions: { queries: { networkMode: "always", retry: false }, mutations: { networkMode: "always" } },
});

/** Describes a call for `useAnswer`, as in `trpc.workloads.explain.queryOptions(…)`. */
export const trpc = createTRPCOptionsProxy<PageRouter>({ client: api, queryClient });

/** Asks again for every answer on the screen, as after an action. */
export function refresh(only?: QueryFilters): Promise<void> {
  return queryClient.invalidateQueries(only);
}

export function problemOf(error: unknown): Problem {
  if (!isTRPCClientError<PageRouter>(error)) {
    return { kind: "failed", message: error instanceof Error ? error.message : String(error) };
  }
  return error.data?.problem ?? UI_LOST;
}

export function HubProvider({ children }: { readonly children: ReactNode }): ReactNode {
  return <QueryClientProvider client={queryClient}>{children}</QueryClientProvider>;
}
