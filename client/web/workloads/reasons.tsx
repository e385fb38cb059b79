import type { ReactNode } from "react";
import { describe, groupKind } from "../../../kube/meta/objects.ts";
import { notesOf } from "../../findings.ts";
import type { ClusterVerdict, ExplainResponse, ObjectRef } from "../../index.ts";
import {
  Badge,
  counted,
  Items,
  Loaded,
  matchesSearch,
  Notice,
  SearchBox,
  Section,
  type Tone,
  ToneIcon,
  useParam,
} from "../components/index.ts";
import { trpc, useAnswer } from "../hub/index.ts";
import { LeavingSection } from "./status.tsx";

const SEARCHED_FROM = 10;

function Lines({ title, lines, tone }: { title: string; lines: readonly string[]; tone?: Tone }): ReactNode {
  const distinct = [...new Set(lines)];
  if (distinct.length === 0) return null;
  return (
    <Section title={title} flush>
      <Items items={distinct} itemKey={(line) => line} first={10}>
        {(line) => (
          <>
            {tone && <ToneIcon tone={tone} />}
            <div className="item-text">{line}</div>
          </>
        )}
      </Items>
    </Section>
  );
}

function Choice(props: { name: string; chosen: boolean; why: string; notes?: readonly string[] }): ReactNode {
  const { name, chosen, why, notes = [] } = props;
  return (
    <>
      <span className="verdict">
        <Badge tone={chosen ? "good" : "neutral"}>{chosen ? "Chosen" : "Passed over"}</Badge>
      </span>
      <div className="item-text">
        <strong>{name}</strong> · {why}
        {notes.map((note) => (
          <div key={note} className="muted">
            {note}
          </div>
        ))}
      </div>
    </>
  );
}

function ClusterVerdicts({ verdicts }: { verdicts: readonly ClusterVerdict[] }): ReactNode {
  const [search, setSearch] = useParam("q");
  if (verdicts.length === 0) return null;
  const shown = verdicts.filter(({ cluster, why }) => matchesSearch(search, [cluster, why]));
  const searchBox = <SearchBox label="Search clusters" value={search} onChange={setSearch} />;
  return (
    <Section
      title="Clusters"
      count={shown.length}
      actions={(verdicts.length > SEARCHED_FROM || search) && searchBox}
      flush
    >
      <Items items={shown} itemKey={({ cluster }) => cluster}>
        {(verdict) => {
          const { cluster, chosen, why, replicas } = verdict;
          const share = chosen && replicas !== undefined ? `${counted(replicas, "replica")}: ` : "";
          return <Choice name={cluster} chosen={chosen} why={share + why} notes={notesOf(verdict)} />;
        }}
      </Items>
    </Section>
  );
}

function Reasons({ object, answer }: { object: ObjectRef; answer: ExplainResponse }): ReactNode {
  const { policies, blockers, pending } = answer;
  const noPolicy = groupKind(object) === "Foo.toolkit.firefly.io" ? "A Foo needs no policy." : "No policy places it.";
  return (
    <>
      {pending && <Notice tone="busy">The hub has yet to act on the latest change.</Notice>}
      {!pending && blockers.length === 0 && <Notice tone="good">Nothing blocks it.</Notice>}
      <Lines title="Blocked by" lines={blockers} tone="bad" />
      <Lines title="Warnings" lines={answer.warnings} tone="warn" />
      <Section title="Policies" flush>
        {!policies.some(({ chosen }) => chosen) && <p className="section-body muted">{noPolicy}</p>}
        <Items items={policies} itemKey={({ policy }) => (policy ? describe(policy) : "")}>
          {({ policy, chosen, why }) => <Choice name={policy ? describe(policy) : ""} chosen={chosen} why={why} />}
        </Items>
      </Section>
      <Lines title="Required by" lines={answer.requiredBy} />
      <ClusterVerdicts verdicts={answer.clusters} />
      <LeavingSection leaving={answer.leaving} />
      <Lines title="Scaled by" lines={answer.scaledBy} />
      <Lines title="Shared" lines={answer.shared} />
      <Lines title="Judged by" lines={answer.judgedBy} />
    </>
  );
}

/** What `towline explain` says. */
export function ReasonsTab({ object }: { readonly object: ObjectRef }): ReactNode {
  const answer = useAnswer(trpc.workloads.explain.queryOptions(object));
  return (
    <Loaded source={answer} what="the reasons">
      {answer.data && <Reasons object={object} answer={answer.data} />}
    </Loaded>
  );
}
