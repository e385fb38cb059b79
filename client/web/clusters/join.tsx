// Making a join token, and what an empty fleet shows.

import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useId, useState } from "react";
import { clusterNameProblem, HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import {
  Ago,
  Button,
  Command,
  Dialog,
  Empty,
  Icon,
  Notice,
  Select,
  useIsCutOff,
  useOpenDialog,
} from "../components/index.ts";
import { type Outputs, problemOf, trpc, useClusters, useMay } from "../hub/index.ts";

const TITLE = "Join a cluster";
const LIFETIMES = [
  { value: "1", title: "1 hour" },
  { value: "24", title: "24 hours" },
  { value: "168", title: "7 days" },
];

const useMayInvite = (): boolean => useMay({ verb: "create", resource: "secrets", namespace: HUB_NAMESPACE });

function Invitation({ name, made }: { name: string; made: Outputs["tokens"]["create"] }): ReactNode {
  const hasJoined = useClusters().items.some((cluster) => cluster.name === name && cluster.ready);
  return (
    <>
      <p>
        Run this with the kubeconfig of <strong>{name}</strong>. The token in it is shown only now, and expires{" "}
        <Ago time={made.expires} />.
      </p>
      <Command text={made.command} />
      {made.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          Note that {warning}.
        </Notice>
      ))}
      <Notice tone={hasJoined ? "good" : "busy"}>
        {hasJoined ? `${name} is Ready.` : `Waiting for ${name} to join. You can close this meanwhile.`}
      </Notice>
    </>
  );
}

function JoinDialog({ onClose }: { onClose: () => void }): ReactNode {
  const id = useId();
  const [name, setName] = useState("");
  const [hours, setHours] = useState("24");
  // The token is forgotten as soon as the dialog closes.
  const { mutate, data, error, isPending } = useMutation(trpc.tokens.create.mutationOptions({ gcTime: 0 }));
  const isCutOff = useIsCutOff();
  const problem = clusterNameProblem(name);
  const isTaken = useClusters().items.some((cluster) => cluster.name === name);
  if (data) {
    const close = (
      <Button autoFocus onClick={onClose}>
        Close
      </Button>
    );
    return (
      <Dialog title={TITLE} buttons={close} onClose={onClose}>
        <Invitation name={name} made={data} />
      </Dialog>
    );
  }
  const buttons = (
    <>
      <Button disabled={isPending} onClick={onClose}>
        Cancel
      </Button>
      <Button kind="primary" type="submit" form={id} disabled={Boolean(problem) || isPending || isCutOff}>
        Make token
      </Button>
    </>
  );
  return (
    <Dialog title={TITLE} buttons={buttons} busy={isPending} onClose={onClose}>
      <p>This stores a join token on the hub. With it, one cluster can join, once, under the name that you give.</p>
      <form
        id={id}
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          mutate({ cluster: name, hours: Number(hours) });
        }}
      >
        <div className="field">
          <label htmlFor={`${id}-name`}>Cluster name</label>
          <input
            id={`${id}-name`}
            className="input"
            autoComplete="off"
            spellCheck={false}
            readOnly={isPending}
            value={name}
            aria-invalid={Boolean(name && problem)}
            aria-describedby={`${id}-hint`}
            onChange={({ target }) => setName(target.value.trim())}
          />
          <span id={`${id}-hint`} className="muted small">
            {problem && `The name ${problem}.`}
          </span>
        </div>
        <Select label="The token lasts" value={hours} options={LIFETIMES} onChange={setHours} />
      </form>
      {isTaken && <Notice tone="warn">{name} is in the fleet already. The token lets its agent enrol again.</Notice>}
      {error && <Notice tone="bad">{problemOf(error).message}</Notice>}
    </Dialog>
  );
}

export function JoinButton(): ReactNode {
  const open = useOpenDialog();
  return (
    useMayInvite() && (
      <Button kind="primary" onClick={() => open((close) => <JoinDialog onClose={close} />)}>
        <Icon name="plus" size={14} />
        {TITLE}
      </Button>
    )
  );
}

export function NoClusters(): ReactNode {
  const seesAll = useMay({ verb: "list", group: "cluster.karmada.io", resource: "clusters" });
  return (
    <Empty title="There are no clusters yet">
      <div className="stack">
        <p>
          A cluster joins when you install the agent in it. That takes a join token, which comes with the Helm command
          to run.{!seesAll && " You see only the clusters that your Tenant may use."}
        </p>
        <Command text="towline token create --cluster NAME" />
        <div>
          <JoinButton />
        </div>
      </div>
    </Empty>
  );
}
