// What the tabs that ask the members share: the choice of clusters, and the lists of pods and events.

import { type ReactNode, useMemo } from "react";
import type { EventRow, MemberList, PodRow } from "../../cli/ui/workloads/member-rows.ts";
import type { ObjectRef, Placement } from "../../index.ts";
import { compareNames, Select, useParam } from "../components/index.ts";
import { api } from "../hub/index.ts";
import { type Observer, type Stream, type Streamed, type Subscription, useStream } from "./stream.ts";

/** A screen asks at most this many members at once. */
export const MOST_CLUSTERS = 20;

export interface TabProps {
  readonly object: ObjectRef;
  readonly placements: readonly Placement[];
}

/** The same array for as long as it holds the same names, in whatever order. */
function useNames(names: readonly string[]): string[] {
  const text = names.toSorted().join("/");
  return useMemo(() => (text ? text.split("/") : []), [text]);
}

function useMemberList<Row>(
  subscribe: (input: { ref: ObjectRef; clusters: string[] }, observer: Observer<MemberList<Row>>) => Subscription,
  ref: ObjectRef,
  names: readonly string[],
): Streamed<MemberList<Row>> {
  const clusters = useNames(names);
  const stream = useMemo((): Stream<MemberList<Row>, MemberList<Row>> | undefined => {
    if (clusters.length === 0) return undefined;
    return { open: (observer) => subscribe({ ref, clusters }, observer), fold: (_, list) => list };
  }, [subscribe, ref, clusters]);
  return useStream(stream);
}

const { subscribe: watchPods } = api.workloads.pods;
const { subscribe: watchEvents } = api.workloads.events;

export const usePods = (ref: ObjectRef, clusters: readonly string[]): Streamed<MemberList<PodRow>> =>
  useMemberList<PodRow>(watchPods, ref, clusters);

export const useEvents = (ref: ObjectRef, clusters: readonly string[]): Streamed<MemberList<EventRow>> =>
  useMemberList<EventRow>(watchEvents, ref, clusters);

/** The clusters that the address names, and the field that changes them. All at once are offered up to `most`. */
export function useClusterChoice(
  placements: readonly Placement[],
  most: number,
  onChange?: () => void,
): [string[], ReactNode] {
  const names = placements.map(({ cluster }) => cluster).sort(compareNames);
  const offersAll = names.length > 1 && names.length <= most;
  const [named, setNamed] = useParam("cluster");
  const choose = (name: string): void => {
    setNamed(name);
    onChange?.();
  };
  const chosen = named || (offersAll ? "" : (names[0] ?? ""));
  const options = offersAll ? [{ value: "", title: "All" }, ...names] : names;
  const field = <Select label="Cluster" value={chosen} options={options} onChange={choose} />;
  return [useNames(chosen ? [chosen] : names), field];
}
