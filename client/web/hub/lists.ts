import { useCallback, useMemo, useSyncExternalStore } from "react";
import type { Cluster, Quota, Service, Tenant, Work, Workload } from "../../index.ts";
import type { Source } from "./answers.ts";
import { api, type Inputs, problemOf } from "./client.tsx";
import { useConnection } from "./connection.ts";
import { Replica, type Snapshot } from "./replica.ts";
import { Store } from "./store.ts";

/** A list that follows the hub. */
export interface Live<Item> extends Source {
  /** In order of namespace and name. The list, and each item, is the same object until it changes. */
  readonly items: readonly Item[];
  /** Set for a user who may not list across namespaces: the list covers only these. */
  readonly namespaces?: readonly string[] | undefined;
}

type ListName = Inputs["lists"]["follow"];

interface Followed {
  readonly store: Store<Snapshot<unknown>>;
  readonly stop: () => void;
  readers: number;
}

const LOADING: Snapshot<never> = { state: "loading", items: [] };
/** A list outlives its last reader by this much, so that the next screen finds it ready. */
const LINGER_MS = 30_000;

const followed = new Map<string, Followed>();

function follow(name: ListName): Followed {
  const store = new Store<Snapshot<unknown>>(LOADING);
  const replica = new Replica<unknown>();
  const subscription = api.lists.follow.subscribe(name, {
    onData(batch) {
      const snapshot = replica.take(batch);
      if (snapshot) store.set(snapshot);
    },
    onError: (error) => store.set({ state: "failed", items: [], error: problemOf(error) }),
  });
  return { store, stop: () => subscription.unsubscribe(), readers: 0 };
}

function read(id: string, name: ListName, listener: () => void): () => void {
  const entry = followed.get(id) ?? follow(name);
  followed.set(id, entry);
  entry.readers++;
  const unsubscribe = entry.store.subscribe(listener);
  const leave = (): void => {
    if (--entry.readers > 0) return;
    followed.delete(id);
    entry.stop();
  };
  return () => {
    unsubscribe();
    setTimeout(leave, name.cluster ? 0 : LINGER_MS);
  };
}

function useList<Item>(list: ListName["list"], cluster?: string): Live<Item> {
  const id = `${list} ${cluster}`;
  const subscribe = useCallback((listener: () => void) => read(id, { list, cluster }, listener), [id, list, cluster]);
  const snapshot = useSyncExternalStore(subscribe, () => followed.get(id)?.store.get() ?? LOADING) as Snapshot<Item>;
  const lost = useConnection().error;
  return useMemo(() => {
    const error = snapshot.error ?? lost;
    const state = snapshot.state === "loading" && error ? "failed" : snapshot.state;
    return { ...snapshot, state, error, stale: state === "ready" && error !== undefined };
  }, [snapshot, lost]);
}

export const useClusters = (): Live<Cluster> => useList("clusters");
export const useWorkloads = (): Live<Workload> => useList("workloads");
export const useWorks = (cluster: string): Live<Work> => useList("works", cluster);
export const useServices = (): Live<Service> => useList("services");
export const useTenants = (): Live<Tenant> => useList("tenants");
export const useQuotas = (): Live<Quota> => useList("quotas");
