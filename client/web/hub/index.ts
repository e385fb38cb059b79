// The page's only way to data: one socket to `towline ui`, which asks the hub with the user's own rights.

export type { Right } from "../../cli/ui/rights.ts";
export type { Problem } from "../../cli/ui/wire.ts";
export { type Answer, type Source, useAnswer, useMay } from "./answers.ts";
export { api, HubProvider, type Inputs, type Outputs, problemOf, refresh, trpc } from "./client.tsx";
export { type Connection, type Session, useConnection, useSession } from "./connection.ts";
export { type Live, useClusters, useQuotas, useServices, useTenants, useWorkloads, useWorks } from "./lists.ts";
