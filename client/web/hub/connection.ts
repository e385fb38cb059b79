import { useQuery } from "@tanstack/react-query";
import { useSyncExternalStore } from "react";
import type { Problem } from "../../cli/ui/wire.ts";
import { api, type Outputs, refresh, socket, trpc, UI_LOST } from "./client.tsx";
import { Store } from "./store.ts";

export interface Connection {
  /** `hub-lost`: towline ui runs, but cannot reach the hub. `ui-lost`: towline ui has ended, or was started anew. */
  readonly state: "connecting" | "connected" | "hub-lost" | "ui-lost";
  /** When it was lost, and why. */
  readonly since?: Date | undefined;
  readonly error?: Problem | undefined;
}

export type Session = Outputs["session"]["about"];

const connection = new Store<Connection>({ state: "connecting" });

socket.connectionState.subscribe({
  next({ error }) {
    const { state, since = new Date() } = connection.get();
    if (error && state !== "ui-lost") connection.set({ state: "ui-lost", since, error: UI_LOST });
  },
});

api.session.hubState.subscribe(undefined, {
  onData(hub) {
    const wasLost = connection.get().error !== undefined;
    connection.set(hub.lost ? { state: "hub-lost", since: hub.since, error: hub.error } : { state: "connected" });
    if (wasLost && !hub.lost) void refresh();
  },
});

export function useConnection(): Connection {
  return useSyncExternalStore(connection.subscribe, connection.get);
}

export function useSession(): Session | undefined {
  return useQuery(trpc.session.about.queryOptions(undefined, { staleTime: Number.POSITIVE_INFINITY })).data;
}
