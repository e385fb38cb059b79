import { type ReactNode, useEffect, useId, useRef } from "react";

interface DialogProps {
  readonly title: string;
  readonly buttons: ReactNode;
  /** While the hub is acting, Escape does not close the dialog, so that its answer is seen. */
  readonly busy?: boolean;
  readonly onClose: () => void;
  readonly children: ReactNode;
}

/** A modal dialog, open for as long as it is rendered. The focus then goes back to where it was. */
export function Dialog({ title, buttons, busy, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    // The first field, or else the first button, which never goes ahead.
    dialog.current?.querySelector<HTMLElement>("input, .dialog-buttons button")?.focus();
    // An action often removes its own button.
    return () =>
      (opener instanceof HTMLElement && opener.isConnected ? opener : document.querySelector("main"))?.focus();
  }, []);
  return (
    <dialog
      ref={dialog}
      className="dialog"
      aria-labelledby={id}
      onCancel={(event) => busy && event.preventDefault()}
      onClose={onClose}
    >
      <h2 id={id} className="wrap">
        {title}
      </h2>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div className="dialog-body stack" tabIndex={0}>
        {children}
      </div>
      <div className="dialog-buttons">{buttons}</div>
    </dialog>
  );
}
