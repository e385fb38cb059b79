// Cordoning and draining.

import type { ReactNode } from "react";
import { TaintKey } from "../../../kube/api/keys.ts";
import type { Cluster } from "../../index.ts";
import {
  type Action,
  ActionButton,
  counted,
  hasTaint,
  Items,
  Loaded,
  Notice,
  Section,
  ToneIcon,
} from "../components/index.ts";
import { api, type Outputs, type Right, trpc, useAnswer, useMay } from "../hub/index.ts";

type Occupants = Outputs["clusters"]["occupants"];

const RIGHTS_TO_FOLLOW: Right[] = ["resourcebindings", "clusterresourcebindings"].map((resource) => ({
  verb: "list",
  group: "work.karmada.io",
  resource,
}));

const rightsToTaint = (name: string): Right[] =>
  ["get", "patch"].map((verb) => ({ verb, group: "cluster.karmada.io", resource: "clusters", name }));

const cordon = (name: string): Action<void, boolean> => ({
  title: `Cordon ${name}`,
  confirm: "Cordon",
  preview: () => {},
  describe: () => (
    <p>
      This taints the cluster <strong>{name}</strong>, so that no new workload is placed in it. What runs there stays,
      and still gets updates.
    </p>
  ),
  run: () => api.clusters.cordon.mutate({ name }),
  result: (changed) => `${name} ${changed ? "is" : "was already"} cordoned.`,
});

const uncordon = (name: string, isDrained: boolean): Action<void, boolean> => ({
  title: `Uncordon ${name}`,
  confirm: "Uncordon",
  preview: () => {},
  describe: () => (
    <p>
      This lets new workloads into the cluster <strong>{name}</strong> again.
      {isDrained && " It ends the drain: duplicated workloads come back, and those that moved wait for a rebalance."}
    </p>
  ),
  run: () => api.clusters.uncordon.mutate({ name }),
  result: (changed) => `${name} ${changed ? "is" : "was already"} uncordoned.`,
});

const drain = (name: string): Action<Occupants, boolean> => ({
  title: `Drain ${name}`,
  confirm: "Drain",
  danger: true,
  preview: () => api.clusters.occupants.query({ name }),
  describe: (occupants) =>
    occupants.length === 0 ? (
      <p>
        This cordons the cluster <strong>{name}</strong>. It has no workloads to move.
      </p>
    ) : (
      <>
        <p>
          This cordons the cluster <strong>{name}</strong>, and takes {counted(occupants.length, "workload")} out of it.
          Each leaves once it is healthy elsewhere, and stays if it has nowhere to go.
        </p>
        <Items items={occupants} itemKey={(each) => each.name}>
          {(each) => (
            <div className="item-text">
              {each.name} <span className="muted">{!each.isPending && each.text}</span>
            </div>
          )}
        </Items>
      </>
    ),
  run: (occupants) => api.clusters.drain.mutate({ name, shown: occupants.map((each) => each.name) }),
  result: () => `${name} is cordoned, and the hub is moving its workloads. The cluster's screen shows what is left.`,
});

export function ClusterActions({ cluster }: { readonly cluster: Cluster }): ReactNode {
  const { name, unjoining } = cluster;
  const mayTaint = useMay(...rightsToTaint(name));
  const mayFollow = useMay(...RIGHTS_TO_FOLLOW);
  if (!mayTaint || unjoining) return null;
  const isDrained = hasTaint(cluster, TaintKey.drain);
  return (
    <>
      {isDrained || hasTaint(cluster, TaintKey.cordon) ? (
        <ActionButton label="Uncordon" action={uncordon(name, isDrained)} />
      ) : (
        <ActionButton label="Cordon" action={cordon(name)} />
      )}
      {mayFollow && !isDrained && <ActionButton label="Drain" action={drain(name)} />}
    </>
  );
}

/** What is left in a cluster that is being drained, and why. It shows nothing to someone who may not follow that. */
export function DrainProgress({ name }: { readonly name: string }): ReactNode {
  const occupants = useAnswer(trpc.clusters.occupants.queryOptions({ name }));
  if (occupants.state === "denied") return null;
  if (occupants.data?.length === 0)
    return <Notice tone="good">The drain is over: no workload is left in {name}.</Notice>;
  return (
    <Section title="Left to drain" count={occupants.data?.length} flush>
      <Loaded source={occupants} what="the drain">
        <Items items={occupants.data ?? []} itemKey={(each) => each.name} first={8}>
          {(each) => (
            <>
              <ToneIcon tone={each.stays ? "warn" : "busy"} />
              <div className="item-text">
                {each.name} <span className="muted">{each.text}</span>
              </div>
            </>
          )}
        </Items>
      </Loaded>
    </Section>
  );
}
