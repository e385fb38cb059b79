// What the hub has kept from being removed.

import type { ReactNode } from "react";
import { describe, identityOf } from "../../../kube/meta/objects.ts";
import type { Held } from "../../index.ts";
import {
  type Action,
  ActionButton,
  Ago,
  ClusterLink,
  counted,
  formatCount,
  Items,
  listed,
  Notice,
  Section,
  ToneIcon,
} from "../components/index.ts";
import { api, type Outputs, useMay } from "../hub/index.ts";

type Hold = Outputs["removals"]["holds"][number];

/** The hub's words for what confirming does, as a user would put them. */
const OUTCOMES: Readonly<Record<string, string>> = {
  delete: "Delete",
  retain: "Retain",
  preserve: "Leave unmanaged",
  "roll out": "Roll out",
  release: "Release",
};

function Consequences({ held }: { held: readonly Held[] }): ReactNode {
  const lines = held.flatMap(({ id, objects, outcome, cluster }) =>
    objects.map((object) => ({ key: `${id} ${identityOf(object)}`, object, outcome, cluster })),
  );
  const totals = [...Map.groupBy(lines, ({ outcome }) => outcome)].map(
    ([outcome, own]) => `${(OUTCOMES[outcome] ?? outcome).toLowerCase()} ${counted(own.length, "object")}`,
  );
  return (
    <>
      <p>
        Confirming will <strong>{totals.join(" and ")}</strong>:
      </p>
      <Items items={lines} itemKey={({ key }) => key} first={50}>
        {({ object, outcome, cluster }) => (
          <div className="item-text">
            <strong>{OUTCOMES[outcome] ?? outcome}</strong> {describe(object)}{" "}
            <span className="muted">{cluster ? `in ${cluster}` : "everywhere"}</span>
          </div>
        )}
      </Items>
    </>
  );
}

const confirm = ({ key, message }: Hold): Action<Held[], number> => ({
  title: "Confirm what is held",
  confirm: "Confirm",
  danger: true,
  preview: () => api.removals.held.query({ key }),
  refusal: (held) => (held.length === 0 ? "This is no longer held." : undefined),
  describe: (held) => (
    <>
      <p className="wrap">{message}. If that was a mistake, undo the change instead.</p>
      <Consequences held={held} />
    </>
  ),
  run: (held) => api.removals.confirm.mutate({ ids: held.map(({ id }) => id) }),
  result: (changed, { length }) =>
    changed === 0 ? (
      "Confirmed. The hub goes ahead."
    ) : (
      <Notice tone="warn">
        {formatCount(length - changed)} confirmed. {formatCount(changed)} changed after being shown, and so{" "}
        {changed === 1 ? "was" : "were"} not confirmed.
      </Notice>
    ),
});

function HoldRow({ hold }: { hold: Hold }): ReactNode {
  const { message, objects, clusters, since, rights } = hold;
  const mayConfirm = useMay(...rights);
  return (
    <>
      <ToneIcon tone="warn" />
      <div className="item-text">
        <span className="problem-title">
          {counted(objects, "object")}
          {clusters.length > 0 && ` in ${listed(clusters)}`}
        </span>{" "}
        <span className="muted small">
          <Ago time={since} />
        </span>
        <div className="problem-detail" title={message}>
          {message}
        </div>
      </div>
      {mayConfirm && <ActionButton small label="Confirm" action={confirm(hold)} />}
    </>
  );
}

export function Holds({ holds }: { readonly holds: readonly Hold[] }): ReactNode {
  if (holds.length === 0) return null;
  return (
    <Section title="Held withdrawals" count={holds.length} flush>
      <Items items={holds} itemKey={({ key }) => key} first={5}>
        {(hold) => <HoldRow hold={hold} />}
      </Items>
    </Section>
  );
}

export function RetainedObjects({ objects, count, incomplete }: Outputs["removals"]["retained"]): ReactNode {
  if (count === 0) return null;
  const hint = (
    <span className="muted small">
      <code>towline prune</code> deletes them
    </span>
  );
  return (
    <Section title="Retained objects" count={count} actions={hint} flush>
      <Items items={objects} itemKey={({ cluster, ref }) => `${cluster} ${ref && identityOf(ref)}`} first={5}>
        {({ cluster, ref, reason }) => (
          <>
            <ToneIcon tone="neutral" />
            <div className="item-text">
              <span className="problem-title">{ref && describe(ref)}</span> <span className="muted">in</span>{" "}
              <ClusterLink name={cluster} />
              <div className="problem-detail" title={reason}>
                {reason}
              </div>
            </div>
          </>
        )}
      </Items>
      {count > objects.length && (
        <Notice tone="neutral">
          <code>towline get retained -A</code> lists those beyond the first {formatCount(objects.length)}.
        </Notice>
      )}
      {incomplete.length > 0 && (
        <Notice tone="warn">More are retained in {listed(incomplete)}, which did not answer.</Notice>
      )}
    </Section>
  );
}
