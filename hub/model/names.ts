import type { ObjectRef } from "../../kube/meta/objects.ts";

/** The names that Karmada gives, which users' scripts know. `chooseName` steps in where one is invalid or taken. */

const ALPHABET = "bcdfghjklmnpqrstvwxz2456789";

function plain(name: string): string {
  return name.replaceAll(":", ".").toLowerCase();
}

export function customaryBindingName({ name, kind }: ObjectRef): string {
  return plain(`${name}-${kind}`);
}

/** The name, then the FNV-1a hash of the identity, each decimal digit of which becomes a consonant or a digit. */
export function customaryWorkName({ namespace, name, kind }: ObjectRef): string {
  const bytes = Buffer.from(plain(`${namespace ? `${namespace}-` : ""}${name}-${kind}`));
  const hash = bytes.reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193) >>> 0, 0x811c9dc5);
  const suffix = [...String(hash)].map((digit) => ALPHABET[digit.charCodeAt(0) % ALPHABET.length]);
  return `${plain(name)}-${suffix.join("")}`;
}
