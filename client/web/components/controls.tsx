import { type ComponentProps, type ReactNode, useEffect, useId, useState } from "react";
import { Icon } from "./icon.tsx";

export interface ButtonProps extends ComponentProps<"button"> {
  readonly kind?: "primary" | "danger" | "quiet";
  readonly small?: boolean;
}

export function Button({ kind, small, ...rest }: ButtonProps): ReactNode {
  return <button type="button" className="button" data-kind={kind} data-small={small || undefined} {...rest} />;
}

/** The filters above a list. The summary, such as "12 of 40 clusters", stands at the far end. */
export function Toolbar({ summary, children }: { readonly summary?: string; readonly children: ReactNode }): ReactNode {
  return (
    <div className="toolbar">
      {children}
      {summary && <span className="toolbar-summary">{summary}</span>}
    </div>
  );
}

interface FieldProps {
  readonly label: string;
  readonly value: string;
  readonly onChange: (value: string) => void;
}

export function SearchBox({ label, value, onChange, placeholder }: FieldProps & { placeholder?: string }): ReactNode {
  return (
    <div className="search">
      <Icon name="search" />
      <input
        className="input"
        type="search"
        aria-label={label}
        placeholder={placeholder ?? label}
        spellCheck={false}
        value={value}
        onChange={({ target }) => onChange(target.value)}
      />
    </div>
  );
}

export type Option = string | { readonly value: string; readonly title: string };

/** A value that is not among the options, as from an old address, is shown as one more. */
export function Select({ label, value, onChange, options }: FieldProps & { options: readonly Option[] }): ReactNode {
  const id = useId();
  const all = options.map((each) => (typeof each === "string" ? { value: each, title: each } : each));
  if (!all.some((each) => each.value === value)) all.push({ value, title: value });
  return (
    <div className="select">
      <label className="muted" htmlFor={id}>
        {label}
      </label>
      <select id={id} className="input" value={value} onChange={({ target }) => onChange(target.value)}>
        {all.map((each) => (
          <option key={each.value} value={each.value}>
            {each.title}
          </option>
        ))}
      </select>
    </div>
  );
}

const COPIED_MS = 2_000;

export function CopyButton({ text, label = "Copy" }: { readonly text: string; readonly label?: string }): ReactNode {
  const [outcome, setOutcome] = useState<"Copied" | "Not copied">();
  useEffect(() => {
    if (!outcome) return;
    const timer = setTimeout(() => setOutcome(undefined), COPIED_MS);
    return () => clearTimeout(timer);
  }, [outcome]);
  const copy = (): Promise<void> =>
    navigator.clipboard.writeText(text).then(
      () => setOutcome("Copied"),
      () => setOutcome("Not copied"),
    );
  return (
    <Button small onClick={copy} aria-live="polite">
      <Icon name={outcome === "Copied" ? "check" : "copy"} size={13} />
      {outcome ?? label}
    </Button>
  );
}

/** A command for the user to run in a terminal. */
export function Command({ text }: { readonly text: string }): ReactNode {
  return (
    <div className="command">
      <pre>{text}</pre>
      <CopyButton text={text} />
    </div>
  );
}
