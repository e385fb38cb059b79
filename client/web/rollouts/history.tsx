import type { ReactNode } from "react";
import { Link } from "react-router";
import {
  Ago,
  Badge,
  Chips,
  counted,
  Items,
  listed,
  Section,
  type State,
  StateBadge,
  ToneIcon,
} from "../components/index.ts";
import { OrderButton } from "./actions.tsx";
import { type Entry, type Progress, useRights } from "./model.ts";

const OUTCOMES: Readonly<Record<Entry["outcome"], State>> = {
  Running: { tone: "busy", word: "Under way" },
  Complete: { tone: "good", word: "Complete" },
  Superseded: { tone: "neutral", word: "Superseded" },
  RolledBack: { tone: "bad", word: "Rolled back" },
};

export function Causes({ causes }: { readonly causes: NonNullable<Entry["causes"]> }): ReactNode {
  return causes.map(({ reason, message, object, count, clusters, clusterCount }) => (
    <p key={`${object}${reason}${message}`} className="wrap">
      <ToneIcon tone="bad" /> <strong>{reason}</strong> {object && `${object}: `}
      {message}{" "}
      <span className="muted">
        · {counted(count, "pod")} in {listed(clusters, 5, clusterCount)}
      </span>
    </p>
  ));
}

export function History({ progress }: { readonly progress: Progress }): ReactNode {
  const { history, stableRevision, revision: latest } = progress.status;
  const { steer } = useRights(progress);
  return (
    <Section flush title="Revisions">
      <Items items={history.toReversed()} itemKey={({ revision }) => String(revision)}>
        {(entry) => {
          const { revision, outcome, startedAt, images, approvals, causes } = entry;
          const earlier = history[history.indexOf(entry) - 1]?.revision;
          return (
            <div className="item-text rollout-revision">
              <div className="row">
                <strong>Revision {revision}</strong>
                <StateBadge state={OUTCOMES[outcome]} />
                {revision === stableRevision && <Badge>Last good</Badge>}
                {revision === latest && <Badge>Template</Badge>}
                <span className="muted rollout-age">
                  <Ago time={startedAt} />
                </span>
                {earlier !== undefined && (
                  <Link to={{ search: `tab=changes&from=${earlier}&to=${revision}` }}>Changes since {earlier}</Link>
                )}
                {steer && revision < stableRevision && (
                  <OrderButton
                    small
                    label={`Go back to ${revision}`}
                    progress={progress}
                    order={{ verb: "undo", toRevision: revision }}
                  />
                )}
              </div>
              {images && images.length > 0 && <Chips texts={images} />}
              {approvals?.map(({ stage, by, at }) => (
                <p key={stage} className="muted">
                  Stage {stage} was approved by {by ?? "an admin who gave no name"}, <Ago time={at} />.
                </p>
              ))}
              {causes && <Causes causes={causes} />}
            </div>
          );
        }}
      </Items>
    </Section>
  );
}
