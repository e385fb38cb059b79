import type { UserEntry } from "./kubeconfig.ts";

/** Node sends one byte for each character of a header, and the API server reads UTF-8. */
function asBytes(text: string): string {
  return Buffer.from(String(text)).toString("latin1");
}

/** The key becomes part of a header's name, which the API server percent-decodes. */
function escapeKey(key: string): string {
  return encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
}

/**
 * A header's name, with the letters in capitals that the bits of `index` choose. Over HTTP/2, undici joins the values
 * of one spelling with commas, and the API server would take two groups for one.
 */
function spelling(name: string, index: number): string {
  let bit = 0;
  return name.replace(/[a-z]/g, (letter) => (Math.floor(index / 2 ** bit++) % 2 ? letter.toUpperCase() : letter));
}

/** The headers for a kubeconfig's `as`, `as-uid`, `as-groups` and `as-user-extra`. The server refuses the rest without `as`. */
export function impersonationHeaders(user: UserEntry): Record<string, string> {
  const headers: [string, readonly string[] | null | undefined][] = [
    ["impersonate-user", user.as ? [user.as] : []],
    ["impersonate-uid", user["as-uid"] ? [user["as-uid"]] : []],
    ["impersonate-group", user["as-groups"]],
  ];
  for (const [key, values] of Object.entries(user["as-user-extra"] ?? {})) {
    headers.push([`impersonate-extra-${escapeKey(key)}`, values]);
  }
  return Object.fromEntries(
    headers.flatMap(([name, values]) =>
      [values ?? []].flat().map((value, index) => [spelling(name, index), asBytes(value)]),
    ),
  );
}
