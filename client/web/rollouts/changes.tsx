import type { ReactNode } from "react";
import { describe, identityOf } from "../../../kube/meta/objects.ts";
import type { ObjectRef } from "../../index.ts";
import {
  Badge,
  counted,
  DiffView,
  Empty,
  Loaded,
  Notice,
  Section,
  Select,
  Toolbar,
  useParam,
} from "../components/index.ts";
import { type Outputs, trpc, useAnswer } from "../hub/index.ts";
import type { Progress } from "./model.ts";

type Change = Outputs["rollouts"]["compare"]["changes"][number];

interface Pair {
  readonly from: number;
  readonly to: number;
}

function Changed({ change, from, to }: Pair & { change: Change }): ReactNode {
  const { ref, added, removed, before, after, withheld } = change;
  const unshown = withheld
    ? `Its content is not shown. ${withheld}`
    : before === after && "It differs only in what is not shown, such as a Secret's values.";
  return (
    <Section
      flush
      title={ref ? describe(ref) : ""}
      badge={<Badge>{added ? "Added" : removed ? "Removed" : "Changed"}</Badge>}
    >
      {unshown ? (
        <p className="section-body muted">{unshown}</p>
      ) : (
        <DiffView before={before} after={after} beforeTitle={`Revision ${from}`} afterTitle={`Revision ${to}`} />
      )}
    </Section>
  );
}

/** Every object that differs between two revisions. */
export function Changes({ object, from, to }: Pair & { readonly object: ObjectRef }): ReactNode {
  const answer = useAnswer(trpc.rollouts.compare.queryOptions({ ref: object, from, to }));
  const { changes = [], omitted = 0, found } = answer.data ?? {};
  return (
    <Loaded source={answer} what="the changes">
      {found && (
        <Notice tone="neutral">
          One of these is what the clusters ran before a policy staged the workload. One cluster's copy stands for it.
        </Notice>
      )}
      {changes.length === 0 && <Empty title={`Revisions ${from} and ${to} do not differ`} />}
      {changes.map((change) => (
        <Changed key={change.ref && identityOf(change.ref)} change={change} from={from} to={to} />
      ))}
      {omitted > 0 && (
        <Notice tone="neutral">The changes to {counted(omitted, "more object")} are too many to show.</Notice>
      )}
    </Loaded>
  );
}

/** It opens on the template's revision, against the last good one before it. */
export function Compare({ progress: { object, status } }: { readonly progress: Progress }): ReactNode {
  const numbers = status.history.map(({ revision }) => revision);
  const isBehind = status.stableRevision !== status.revision && numbers.includes(status.stableRevision);
  const earlier = isBehind ? status.stableRevision : numbers.findLast((each) => each < status.revision);
  // A choice is always written into the address, so that it means the same after the next revision.
  const [askedFrom, setFrom] = useParam("from");
  const [askedTo, setTo] = useParam("to");
  const [from, to] = [askedFrom || String(earlier), askedTo || String(status.revision)];
  const choose = (pair: readonly [string, string]): void => {
    setFrom(pair[0]);
    setTo(pair[1]);
  };
  if (!askedFrom && earlier === undefined) {
    return <Empty title="There is only one revision">The next change to the workload makes another.</Empty>;
  }
  const kept = numbers.map(String);
  const missing = [from, to].find((each) => !kept.includes(each));
  const options = kept.toReversed().map((value) => ({ value, title: `Revision ${value}` }));
  return (
    <>
      <Toolbar>
        <Select label="From" value={from} options={options} onChange={(value) => choose([value, to])} />
        <Select label="To" value={to} options={options} onChange={(value) => choose([from, value])} />
      </Toolbar>
      {missing === undefined ? (
        <Changes object={object} from={Number(from)} to={Number(to)} />
      ) : (
        <Empty title={`The history has no revision ${missing}`} />
      )}
    </>
  );
}
