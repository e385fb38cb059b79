import type { Cluster, Quota, Service, Tenant, Work, Workload } from "../../index.ts";
import type { Source } from "./answers.ts";

/** A list that follows the hub. */
export interface Live<Item> extends Source {
  /** In order of namespace and name. The list, and each item, is the same object until it changes. */
  readonly items: readonly Item[];
  /** Set for a user who may not list across namespaces: the list covers only these. */
  readonly namespaces?: readonly string[] | undefined;
}

const LOADING: Live<never> = { state: "loading", items: [], stale: false };

export const useClusters = (): Live<Cluster> => LOADING;
export const useWorkloads = (): Live<Workload> => LOADING;
export const useWorks = (_cluster: string): Live<Work> => LOADING;
export const useServices = (): Live<Service> => LOADING;
export const useTenants = (): Live<Tenant> => LOADING;
export const useQuotas = (): Live<Quota> => LOADING;
