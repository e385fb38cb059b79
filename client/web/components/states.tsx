// What a screen shows in place of its data, or above it.

import type { ReactNode } from "react";
import { type Problem, type Source, useConnection } from "../hub/index.ts";
import { Button } from "./controls.tsx";
import type { Tone } from "./health.ts";
import { Icon, ToneIcon } from "./icon.tsx";

export function Notice({ tone, children }: { readonly tone: Tone; readonly children: ReactNode }): ReactNode {
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <ToneIcon tone={tone} />
      <div className="item-text">{children}</div>
    </div>
  );
}

interface Subject {
  /** Completes "Loading …", as "clusters" or "this workload" does. */
  readonly what: string;
}

export function Loading({ what }: Subject): ReactNode {
  return (
    <div className="placeholder" role="status">
      <Icon name="spinner" size={20} className="spinner" />
      Loading {what}…
    </div>
  );
}

export function Empty({ title, children }: { readonly title: string; readonly children?: ReactNode }): ReactNode {
  return (
    <div className="placeholder">
      <Icon name="empty" size={28} />
      <strong className="wrap">{title}</strong>
      {children && <div>{children}</div>}
    </div>
  );
}

interface Trouble extends Subject {
  readonly error?: Problem | undefined;
}

export function Denied({ what, error }: Trouble): ReactNode {
  return (
    <div className="placeholder" role="status">
      <Icon name="lock" size={28} />
      <strong>You may not see {what}</strong>
      <div>{error?.message ?? "This page has the rights of your kubeconfig."}</div>
    </div>
  );
}

export function Failed({ what, error, retry }: Trouble & { readonly retry?: () => void }): ReactNode {
  return (
    <div className="placeholder" role="alert">
      <ToneIcon tone="bad" size={28} />
      <strong>Could not load {what}</strong>
      <div>{error?.message}</div>
      {retry && <Button onClick={retry}>Try again</Button>}
    </div>
  );
}

/** Marks data that has stopped updating, unless the banner about a lost connection says so for the whole page. */
function Outdated({ what, error }: Trouble): ReactNode {
  if (useConnection().state !== "connected") return null;
  return (
    <Notice tone="warn">
      Could not update {what}, so this may be out of date. <span className="small">{error?.message}</span>
    </Notice>
  );
}

/** Shows its children once the data is there, and until then why it is not. */
export function Loaded({ source, what, children }: Subject & { source: Source; children: ReactNode }): ReactNode {
  const { state, error, stale } = source;
  if (state === "loading") return <Loading what={what} />;
  if (state === "denied") return <Denied what={what} error={error} />;
  if (error?.kind === "not-found" && state === "failed") return <Empty title="Not found">{error.message}</Empty>;
  if (state === "failed") return <Failed what={what} error={error} />;
  return (
    <>
      {stale && error && <Outdated what={what} error={error} />}
      {children}
    </>
  );
}
