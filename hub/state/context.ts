import type { HubState, Io } from "./state.ts";

export type HubContext = Io & HubState;
