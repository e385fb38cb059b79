import { join } from "node:path";
import { findContext } from "../../../kube/client/kubeconfig.ts";
import { messageOf } from "../../../kube/meta/errors.ts";
import { aborted } from "../../../kube/meta/timing.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { openHub } from "../connection.ts";
import { DEFAULT_PORT, type UiFlags } from "./command.ts";
import { onEnter, openBrowser } from "./desktop.ts";
import { HubLink } from "./hub-link.ts";
import { Lists } from "./lists.ts";
import { servePage } from "./server.ts";

/** This file is bundled into dist/chunks/. */
const WEB_DIR = join(import.meta.dirname, "../web");

/** The output holds only links, so that a script can read them. */
const tell = (text: string): void => console.error(printable(text));

export async function runUi(given: UiFlags, signal: AbortSignal): Promise<void> {
  // The kubeconfig is read again whenever the hub is lost, and may have another current context by then.
  const flags = { ...given, context: (await findContext(given)).name };
  const open = () => openHub(flags, signal);
  const link = new HubLink(flags, await open(), open);
  const lists = new Lists(link, signal);
  const ports = flags.port === undefined ? [DEFAULT_PORT, 0] : [flags.port];
  const admission = await servePage({ ports, webDir: WEB_DIR, link, lists }, signal);

  const first = admission.newLink();
  console.log(first);
  tell(
    `This shows the hub at ${link.hub.kube.server}. The link works once: press Enter for another, or Ctrl-C to stop.`,
  );
  if (flags.open) {
    openBrowser(first).catch((error: unknown) =>
      tell(`Open the link yourself: no browser started (${messageOf(error)}).`),
    );
  }
  // Nearly every screen needs these, and they load while the browser starts.
  lists.prepare({ list: "clusters" });
  lists.prepare({ list: "workloads" });
  await onEnter(() => console.log(admission.newLink()), signal);
  const state = await link.check();
  if (state.lost && !signal.aborted) tell(`The page waits for the hub: ${state.error.message}`);
  await aborted(signal);
}
