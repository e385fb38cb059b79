import type { ReactNode } from "react";
import { Link } from "react-router";
import { describeLeaving, problemsOf } from "../../findings.ts";
import type { Condition, Leaving, ObjectRef, Workload } from "../../index.ts";
import {
  Ago,
  Conditions,
  Empty,
  Facts,
  Items,
  Labels,
  Loaded,
  Notice,
  Section,
  type Tone,
  ToneIcon,
} from "../components/index.ts";
import { trpc, useAnswer } from "../hub/index.ts";
import { Tree } from "./tree.tsx";

function toneOf({ type, status }: Condition): Tone {
  // A binding has these only while a copy waits to leave or to move.
  if (type === "WithdrawalHeld" || type === "Evicted") return "warn";
  if (status !== "False") return status === "True" ? "good" : "unknown";
  // A rollout that is under way is no failure, and the tree says how it fares.
  return type === "RolledOut" ? "warn" : "bad";
}

export function LeavingSection({ leaving }: { readonly leaving: readonly Leaving[] }): ReactNode {
  if (leaving.length === 0) return null;
  return (
    <Section title="Leaving" count={leaving.length} flush>
      <Items items={leaving} itemKey={({ cluster }) => cluster}>
        {(each) => (
          <>
            <ToneIcon tone={each.held ? "warn" : "busy"} />
            <div className="item-text">
              <strong>{each.cluster}</strong> · {describeLeaving(each)}
            </div>
            {each.held && <Link to="/">Review</Link>}
          </>
        )}
      </Items>
    </Section>
  );
}

/** A template without a binding, or one that is gone. */
export function Unplaced({ object, leaving }: { object: ObjectRef; leaving: readonly Leaving[] }): ReactNode {
  const answer = useAnswer(trpc.workloads.explain.queryOptions(object));
  return (
    <>
      {answer.error?.kind === "not-found" ? (
        <Empty title="There is no such workload">{answer.error.message}</Empty>
      ) : (
        <Loaded source={answer} what="why it is not placed">
          <Empty title="It is not placed">{problemsOf({ explanation: answer.data }).join(" ")}</Empty>
        </Loaded>
      )}
      <LeavingSection leaving={leaving} />
    </>
  );
}

export function StatusTab({ object, workload }: { object: ObjectRef; workload: Workload }): ReactNode {
  const { failure, leaving, conditions, binding, created, labels } = workload;
  return (
    <>
      {failure && <Notice tone="bad">{failure}</Notice>}
      <Tree object={object} workload={workload} />
      <LeavingSection leaving={leaving} />
      <div className="columns">
        <Section title="Conditions" flush>
          <Conditions conditions={conditions} toneOf={toneOf} />
        </Section>
        <Section title="Details">
          <Facts
            facts={{
              "API version": workload.ref?.apiVersion,
              Binding: binding,
              "First placed": created && <Ago time={created} />,
              Labels: <Labels labels={labels} />,
            }}
          />
        </Section>
      </div>
    </>
  );
}
