import { BUNDLE_KINDS } from "../../model/bundle.ts";
import { kindsIn } from "../../model/work-kinds.ts";
import { byTemplate } from "../../state/work-cache.ts";
import type { Ports, Propagator } from "./propagator.ts";

/** Queues the templates of a kind whose rules or scripts have changed, and the Bundles that may hold that kind. */
export function watchInterpreters({ interpreter, templates, works, client }: Ports, { queue }: Propagator): void {
  interpreter.subscribe((kind) => {
    for (const { identity } of templates.list(kind)) queue.add(identity);
    for (const { identity } of BUNDLE_KINDS.flatMap((each) => templates.list(each))) {
      // One that has no Work may be waiting for this very change.
      const own = works.find(byTemplate, identity);
      if (own.length === 0 || own.some((work) => kindsIn(work).includes(kind))) queue.add(identity);
    }
  }, client.signal);
}
