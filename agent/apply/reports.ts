import type { ReportedStatus } from "../../kube/api/work.ts";
import { hashJson } from "../../kube/meta/json.ts";

export interface Report {
  readonly uid: string;
  readonly json: string;
  readonly hash: string;
}

/** What the agent has to say of each Work, for whichever stream is open. */
export class Reports {
  onChange: (name: string) => void = () => {};
  /** If nobody hears this, the hub orders the deletion again, and the answer is the same. */
  onRemoved: (name: string, uid: string) => void = () => {};
  readonly #reports = new Map<string, Report>();

  get(name: string): Report | undefined {
    return this.#reports.get(name);
  }

  set(name: string, uid: string, status: ReportedStatus): void {
    const json = JSON.stringify(status);
    const old = this.get(name);
    if (old?.uid === uid && old.json === json) return;
    this.#reports.set(name, { uid, json, hash: hashJson(status) });
    this.onChange(name);
  }

  removed(name: string, uid: string): void {
    this.#reports.delete(name);
    this.onRemoved(name, uid);
  }
}
