// Small displays of what objects hold.

import { Fragment, type ReactNode, useState } from "react";
import type { Condition } from "../../index.ts";
import { Button } from "./controls.tsx";
import type { Tone } from "./health.ts";
import { ToneIcon } from "./icon.tsx";
import { formatCount, labelTexts } from "./text.ts";
import { Ago } from "./time.tsx";

interface MeterProps {
  readonly label: string;
  readonly used: number;
  readonly total: number;
  /** The default is the percentage. */
  readonly text?: string;
  /** The default suits use of a limit, and warns as that is neared. Give one where full is good. */
  readonly tone?: Tone;
}

export function Meter({ label, used, total, text, tone }: MeterProps): ReactNode {
  const share = total > 0 ? used / total : Number(used > 0);
  const percent = `${Math.round(share * 100)}%`;
  const fullness = share >= 1 ? "bad" : share >= 0.85 ? "warn" : "busy";
  return (
    <span className="meter" data-tone={tone ?? fullness}>
      <span className="meter-track" role="img" aria-label={`${label}: ${percent}`}>
        <span className="meter-fill" style={{ width: percent, maxWidth: "100%" }} />
      </span>
      <span className="meter-text">{text ?? percent}</span>
    </span>
  );
}

/** Names and their values, in the order given. An empty value is left out. */
export function Facts({ facts }: { readonly facts: Readonly<Record<string, ReactNode>> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function Chips({ texts }: { readonly texts: readonly string[] }): ReactNode {
  if (texts.length === 0) return <span className="muted">None</span>;
  return (
    <span className="chips">
      {[...new Set(texts)].map((text) => (
        <span key={text} className="chip">
          {text}
        </span>
      ))}
    </span>
  );
}

export function Labels({ labels }: { readonly labels: Readonly<Record<string, string>> }): ReactNode {
  return <Chips texts={labelTexts(labels)} />;
}

interface ItemsProps<T> {
  readonly items: readonly T[];
  readonly itemKey: (item: T) => string;
  /** How many are shown at first. */
  readonly first?: number;
  /** The inside of one row. A child of the class `item-text` takes the spare room. */
  readonly children: (item: T) => ReactNode;
}

const MORE_ITEMS = 100;

/** Rows of any height, for a flush Section or a dialog. A long list grows on request. */
export function Items<T>({ items, itemKey, first = 20, children }: ItemsProps<T>): ReactNode {
  const [most, setMost] = useState(first);
  const left = items.length - most;
  return (
    <ul className="items">
      {items.slice(0, most).map((item) => (
        <li key={itemKey(item)}>{children(item)}</li>
      ))}
      {left > 0 && (
        <li>
          <Button small onClick={() => setMost(most + MORE_ITEMS)}>
            Show {left > MORE_ITEMS ? `${MORE_ITEMS} of ${formatCount(left)}` : left} more
          </Button>
        </li>
      )}
    </ul>
  );
}

const CONDITION_TONES: Readonly<Record<string, Tone>> = { True: "good", False: "bad" };

interface ConditionsProps {
  readonly conditions: readonly Condition[];
  /** The default takes True for good, and False for bad. */
  readonly toneOf?: (condition: Condition) => Tone;
}

/** For a flush Section. */
export function Conditions({ conditions, toneOf }: ConditionsProps): ReactNode {
  if (conditions.length === 0) return <p className="section-body muted">None has been reported.</p>;
  return (
    <Items items={conditions} itemKey={({ type }) => type}>
      {(condition) => (
        <>
          <ToneIcon tone={toneOf?.(condition) ?? CONDITION_TONES[condition.status] ?? "unknown"} />
          <div className="item-text">
            <strong>{condition.type}</strong> is {condition.status}
            <div className="muted">{[condition.reason, condition.message].filter(Boolean).join(": ")}</div>
          </div>
          <span className="muted small">
            <Ago time={condition.lastTransitionTime} />
          </span>
        </>
      )}
    </Items>
  );
}
