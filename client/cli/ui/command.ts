// `towline ui`. server.ts serves the page from client/web/ to whoever admission.ts lets in, and procedures/ answers it.

import { type Command, InvalidArgumentError } from "commander";
import type { HubFlags } from "../connection.ts";

export interface UiFlags extends HubFlags {
  readonly port?: number;
  readonly open: boolean;
}

/** The same for everyone, so that an address which one user shares opens for another. */
export const DEFAULT_PORT = 8695;

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Expected a port from 0 to 65535.");
}

export function addUiCommand(program: Command, signal: AbortSignal): void {
  program
    .command("ui")
    .summary("show the fleet in a browser")
    .description("Serve a web page of the fleet on this machine, with your own rights, and open it in a browser.")
    .option("--port <port>", `the loopback port to use (default: ${DEFAULT_PORT}, or any if that is taken)`, parsePort)
    .option("--no-open", "only print the link")
    .action(async (flags: UiFlags) => (await import("./ui.ts")).runUi(flags, signal));
}
