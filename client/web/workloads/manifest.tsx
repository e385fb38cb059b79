import type { ReactNode } from "react";
import { describe, identityOf } from "../../../kube/meta/objects.ts";
import { CopyButton, DiffView, Empty, Loaded, Notice, Select, Toolbar, useParam } from "../components/index.ts";
import { type Outputs, trpc, useAnswer } from "../hub/index.ts";
import { type TabProps, useClusterChoice } from "./members.tsx";
import { refOfIdentity } from "./values.ts";

type Comparison = Outputs["workloads"]["manifest"];

const VIEWS = [
  { value: "", title: "Whole manifest" },
  { value: "changes", title: "Differences only" },
];

function verdictOf({ object, template, rendered }: Comparison, cluster: string): string {
  if (!rendered) return `${cluster} has yet to get this object.`;
  if (!template) return `This object has left the Bundle, and ${cluster} still has it.`;
  if (!object?.differs) return `${cluster} gets the template as it is.`;
  if (template === rendered) return `What ${cluster} gets differs from the template only in hidden values.`;
  return `What ${cluster} gets differs from the template. The Reasons tab names its replicas, overrides, variables and revision.`;
}

/** One cluster's manifest against the template. */
export function ManifestTab({ object: ref, placements }: TabProps): ReactNode {
  const [[cluster = ""], clusterField] = useClusterChoice(placements, 1);
  const [identity, setIdentity] = useParam("object");
  const [view, setView] = useParam("view");
  const object = identity ? refOfIdentity(identity) : undefined;
  // The fields stay while the next object loads, and so keep the focus.
  const answer = useAnswer(
    trpc.workloads.manifest.queryOptions({ ref, cluster, object }, { placeholderData: (last) => last }),
  );
  const { data } = answer;
  const isBehind = data !== undefined && data.cluster !== cluster;
  const objects = (data?.objects ?? []).flatMap(({ ref: each, differs }) =>
    each ? { value: identityOf(each), title: describe(each) + (differs ? " (differs)" : "") } : [],
  );
  const shown = identity || (data?.object?.ref ? identityOf(data.object.ref) : "");
  return (
    <>
      <Toolbar>
        {clusterField}
        {(objects.length > 1 || identity) && (
          <Select
            label="Object"
            value={shown}
            options={data ? objects : [{ value: "", title: "Any" }]}
            onChange={setIdentity}
          />
        )}
        <Select label="Show" value={view} options={VIEWS} onChange={setView} />
        {data?.rendered && <CopyButton text={data.rendered} label="Copy manifest" />}
      </Toolbar>
      <Loaded source={isBehind ? { state: "loading", stale: false } : answer} what="the manifest">
        {data?.object ? (
          <>
            <Notice tone="neutral">
              {verdictOf(data, cluster)}
              {data.object.ref?.kind === "Secret" && " A Secret's values are never shown."}
            </Notice>
            {(!view || data.template !== data.rendered) && (
              <DiffView
                before={data.template}
                after={data.rendered}
                beforeTitle="Template on the hub"
                afterTitle={`Rendered for ${cluster}`}
                context={view ? 3 : Infinity}
              />
            )}
          </>
        ) : (
          <Empty title="This Bundle holds no objects" />
        )}
      </Loaded>
    </>
  );
}
