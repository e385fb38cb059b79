// Every action goes the same way: it shows what it will touch, asks, acts on what it showed, and says how that went.

import { createContext, type ReactNode, use, useEffect, useState } from "react";
import { problemOf, refresh, useConnection } from "../hub/index.ts";
import { Button, type ButtonProps } from "./controls.tsx";
import { Dialog } from "./dialog.tsx";
import { Loading, Notice } from "./states.tsx";

export interface Action<Preview, Result> {
  /** The dialog's heading, such as "Drain east". */
  readonly title: string;
  /** The word on the button that goes ahead. */
  readonly confirm: string;
  /** It removes something, or is hard to take back. */
  readonly danger?: boolean;
  /** Finds what the action would touch. It is asked once, so what is shown does not change under the reader. */
  preview(): Preview | Promise<Preview>;
  describe(preview: Preview): ReactNode;
  /** Why there is nothing to go ahead with, if that is so. */
  refusal?(preview: Preview): string | undefined;
  run(preview: Preview): Promise<Result>;
  /** Plain text is shown as a success. */
  result(result: Result, preview: Preview): ReactNode;
}

type AnyAction = Action<unknown, unknown>;

type Step =
  | { readonly at: "previewing" }
  | { readonly at: "asking" | "running"; readonly preview: unknown }
  | { readonly at: "done"; readonly preview: unknown; readonly result: unknown }
  | { readonly at: "failed"; readonly error: unknown };

/** A call that is made without a socket waits for the next one, and could act long after it was meant. */
export const useIsCutOff = (): boolean => useConnection().state === "ui-lost";

function Body({ action, step }: { action: AnyAction; step: Step }): ReactNode {
  if (step.at === "previewing") return <Loading what="what this would touch" />;
  if (step.at === "failed") return <Notice tone="bad">{problemOf(step.error).message}</Notice>;
  if (step.at === "done") {
    const result = action.result(step.result, step.preview);
    return typeof result === "string" ? <Notice tone="good">{result}</Notice> : result;
  }
  const refusal = action.refusal?.(step.preview);
  return refusal ? <Notice tone="neutral">{refusal}</Notice> : action.describe(step.preview);
}

function ActionDialog({ action, onClose }: { action: AnyAction; onClose: () => void }): ReactNode {
  const [step, setStep] = useState<Step>({ at: "previewing" });
  useEffect(() => {
    if (step.at !== "previewing") return;
    Promise.resolve()
      .then(() => action.preview())
      .then(
        (preview) => setStep({ at: "asking", preview }),
        (error: unknown) => setStep({ at: "failed", error }),
      );
  }, [action, step.at]);
  const run = async (preview: unknown): Promise<void> => {
    setStep({ at: "running", preview });
    try {
      setStep({ at: "done", preview, result: await action.run(preview) });
    } catch (error) {
      setStep({ at: "failed", error });
    }
    await refresh();
  };
  const isCutOff = useIsCutOff();
  const busy = step.at === "running";
  const asks = (step.at === "asking" || step.at === "running") && !action.refusal?.(step.preview);
  const buttons = (
    <>
      {step.at === "failed" && <Button onClick={() => setStep({ at: "previewing" })}>Start again</Button>}
      {/* Close is another button than Cancel, so that it takes the focus when it appears. */}
      {asks || step.at === "previewing" ? (
        <Button key="cancel" autoFocus disabled={busy} onClick={onClose}>
          Cancel
        </Button>
      ) : (
        <Button key="close" autoFocus onClick={onClose}>
          Close
        </Button>
      )}
      {asks && (
        <Button
          kind={action.danger ? "danger" : "primary"}
          disabled={busy || isCutOff}
          onClick={() => run(step.preview)}
        >
          {action.confirm}
        </Button>
      )}
    </>
  );
  return (
    <Dialog title={action.title} buttons={buttons} busy={busy} onClose={onClose}>
      <Body action={action} step={step} />
    </Dialog>
  );
}

type DialogMaker = (close: () => void) => ReactNode;

const OpenDialog = createContext<(make: DialogMaker) => void>(() => {});

/** Holds the one open dialog above the screens, since a live update may remove the button that opened it. */
export function DialogHost({ children }: { readonly children: ReactNode }): ReactNode {
  const [dialog, setDialog] = useState<ReactNode>();
  const [open] = useState(() => (make: DialogMaker) => setDialog(make(() => setDialog(undefined))));
  return (
    <OpenDialog value={open}>
      {children}
      {dialog}
    </OpenDialog>
  );
}

export function useOpenDialog(): (make: DialogMaker) => void {
  return use(OpenDialog);
}

interface ActionButtonProps<Preview, Result> extends ButtonProps {
  readonly label: string;
  readonly action: Action<Preview, Result>;
}

/** Render it only for a user who may do the action. */
export function ActionButton<P, R>({ label, action, ...rest }: ActionButtonProps<P, R>): ReactNode {
  const open = useOpenDialog();
  const isCutOff = useIsCutOff();
  return (
    <Button
      {...rest}
      disabled={rest.disabled || isCutOff}
      onClick={() => open((close) => <ActionDialog action={action} onClose={close} />)}
    >
      {label}
    </Button>
  );
}
