import { KEY_NAME } from "../../cli/ui/wire.ts";

/** Only the answer to a one-time link has this element. */
const given = document.querySelector<HTMLMetaElement>(`meta[name="${KEY_NAME}"]`);
if (given) {
  localStorage.setItem(KEY_NAME, given.content);
  given.remove();
  history.replaceState(null, "", "/");
}

/** It is read at each attempt, so when one tab opens a new link, the others recover too. */
export function socketKey(): string {
  return localStorage.getItem(KEY_NAME) ?? "";
}
