// `towline backup`, `backup-key` and `restore`. Their libraries would slow the start of every other command, so the
// work is loaded only when one of them runs.

import { type Command, Option } from "commander";
import { collectList, parseCount } from "../../../kube/program/flags.ts";
import type { BackupFlags } from "./backup.ts";
import type { RestoreFlags } from "./restore.ts";

const passphraseOption = (otherwise: string): Option =>
  new Option("--passphrase-file <file>", "a file whose first line is the passphrase").conflicts(otherwise);

export function addBackupCommands(program: Command, signal: AbortSignal): void {
  program
    .command("backup")
    .description("save the hub's objects and its CA in one encrypted file")
    .argument("[file]", "the file to make, or - for standard output")
    .option("--recipient <keys>", "public keys to encrypt for, as backup-key or age-keygen prints them", collectList)
    .addOption(passphraseOption("recipient"))
    .option("--dir <folder>", "make a file there that is named for the time, in place of FILE")
    .option("--keep <count>", "with --dir: delete all but this many of its backups (default: delete none)", parseCount)
    .action(async (file: string | undefined, flags: BackupFlags) =>
      (await import("./backup.ts")).backUp(file, flags, signal),
    );
  program
    .command("backup-key")
    .description("make a private key for backups, and print its public key")
    .argument("<file>", "the file to make")
    .action(async (file: string) => console.log(await (await import("./keys.ts")).makeKeyFile(file)));
  program
    .command("restore")
    .description("fill a fresh hub from a backup, so that the agents come back to it")
    .argument("<file>", "the backup, or - for standard input")
    .option("--key-file <file>", "the private key, as backup-key or age-keygen writes it")
    .addOption(passphraseOption("keyFile"))
    .option("--dry-run", "only check the file and show what it holds; this needs no hub")
    .option("--skip-refused", "finish without the objects that the API server refuses")
    .action(async (file: string, flags: RestoreFlags) => (await import("./restore.ts")).restore(file, flags, signal));
}
