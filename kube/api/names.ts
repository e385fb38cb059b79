import { hash } from "node:crypto";

/** Patterns for schemas, without anchors. */
export const DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
export const DNS_NAME = `${DNS_LABEL}(\\.${DNS_LABEL})*`;

const SUBDOMAIN = new RegExp(`^${DNS_NAME}$`);

/** 64 bits, in characters that any name may hold. Names are stored, so the recipe must never change. */
export function shortHash(text: string): string {
  return hash("sha256", text, "hex").slice(0, 16);
}

export function isSubdomain(name: string): boolean {
  return name.length <= 253 && SUBDOMAIN.test(name);
}

/** A DNS label that resembles `readable`, and that no other identity gets. */
export function hashedName(readable: string, identity: string): string {
  const stem = readable
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 46)
    .replace(/^-|-$/g, "");
  return `${stem || "x"}-${shortHash(identity)}`;
}

/** The customary name where it is valid and free, and otherwise one made from the full identity. */
export function chooseName(customary: string, identity: string, isTaken: (name: string) => boolean): string {
  if (isSubdomain(customary) && !isTaken(customary)) return customary;
  for (let attempt = 0; ; attempt++) {
    const name = hashedName(customary, attempt === 0 ? identity : `${identity}#${attempt}`);
    if (!isTaken(name)) return name;
  }
}
