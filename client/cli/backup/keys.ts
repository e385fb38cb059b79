// The keys of a backup, in age's formats. The library's errors quote the key that they are about, so none is passed on.

import { readFile, writeFile } from "node:fs/promises";
import { Decrypter, Encrypter, generateX25519Identity, identityToRecipient } from "age-encryption";

export interface KeyFlags {
  readonly recipient?: readonly string[];
  readonly keyFile?: string;
  readonly passphraseFile?: string;
}

async function readLines(file: string): Promise<string[]> {
  const bytes = await readFile(file).catch((cause: unknown) => {
    throw new Error(`cannot read ${file}`, { cause });
  });
  // The decoder drops a byte order mark. Windows PowerShell writes UTF-16.
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes).split(/\r?\n/);
}

async function readPassphrase(file: string): Promise<string> {
  const [passphrase] = await readLines(file);
  if (!passphrase) throw new Error(`the first line of ${file} is empty, and must be the passphrase`);
  return passphrase;
}

export async function encrypterFor({ recipient = [], passphraseFile }: KeyFlags): Promise<Encrypter> {
  const encrypter = new Encrypter();
  if (passphraseFile) encrypter.setPassphrase(await readPassphrase(passphraseFile));
  else if (recipient.length === 0) {
    throw new Error("a backup is always encrypted: give --recipient (see towline backup-key) or --passphrase-file");
  }
  for (const [index, key] of recipient.entries()) {
    try {
      encrypter.addRecipient(key);
    } catch {
      throw new Error(`recipient ${index + 1} is not a whole public key, which starts with age1`);
    }
  }
  return encrypter;
}

export async function decrypterFor({ keyFile, passphraseFile }: KeyFlags): Promise<Decrypter> {
  const decrypter = new Decrypter();
  if (passphraseFile) {
    decrypter.addPassphrase(await readPassphrase(passphraseFile));
    return decrypter;
  }
  if (!keyFile) throw new Error("give the backup's key with --key-file or --passphrase-file");
  const keys = (await readLines(keyFile)).map((line) => line.trim()).filter((line) => line && !line.startsWith("#"));
  const unusable = new Error(`${keyFile} must hold private keys, one a line, each starting with AGE-SECRET-KEY-`);
  if (keys.length === 0) throw unusable;
  try {
    for (const key of keys) decrypter.addIdentity(key);
  } catch {
    throw unusable;
  }
  return decrypter;
}

/** Resolves with the public key. A file that exists may be the only key to earlier backups, and is never replaced. */
export async function makeKeyFile(file: string): Promise<string> {
  const key = await generateX25519Identity();
  const recipient = await identityToRecipient(key);
  await writeFile(file, `# public key: ${recipient}\n${key}\n`, { mode: 0o600, flag: "wx", flush: true }).catch(
    (cause: unknown) => {
      throw new Error(`cannot make ${file}`, { cause });
    },
  );
  return recipient;
}
