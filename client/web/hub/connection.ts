import type { Problem } from "../../cli/ui/wire.ts";

export interface Connection {
  /** `hub-lost`: towline ui runs, but cannot reach the hub. `ui-lost`: towline ui has ended, or was started anew. */
  readonly state: "connecting" | "connected" | "hub-lost" | "ui-lost";
  /** When it was lost, and why. */
  readonly since?: Date | undefined;
  readonly error?: Problem | undefined;
}

export interface Session {
  readonly user: string;
  /** The address of the hub's API server. */
  readonly server: string;
  readonly namespace: string;
  readonly version: string;
}

export function useConnection(): Connection {
  return { state: "connecting" };
}

export function useSession(): Session | undefined {
  return undefined;
}
