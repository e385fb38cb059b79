import type { WorkSpec } from "../../../kube/api/work.ts";
import { NAMESPACES } from "../../../kube/client/builtin.ts";
import { compareHooks, describeSkippedHook, type Hook, type HookEvent } from "../../../kube/kinds/helm.ts";
import { type Phase, phaseOf } from "../../../kube/kinds/phases.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { dig, hashJson, parseJson } from "../../../kube/meta/json.ts";
import { groupKind, type Manifest } from "../../../kube/meta/objects.ts";
import { timeSlicer } from "../../../kube/meta/timing.ts";
import { fullSpecOf } from "../../store/content.ts";
import { type StoredWork, specOf } from "../../store/record.ts";
import type { MemberContext } from "../context.ts";
import { type Item, resolve, resolveEach } from "../resolve.ts";
import { IMPLIED_HASH, type Wanted } from "../wanted.ts";

/** A Bundle's manifest, with what a pass needs to know of it without reading it again. */
export type Part = Item & {
  readonly phase: Phase;
  /** A withdrawal would retain it. */
  readonly isData: boolean;
  /** For a CRD that serves a version: the kind that it defines. */
  readonly defines?: string | undefined;
};
export type HookPart = Part & { readonly hook: Hook };

/** A Bundle's Work, read once for all the passes over it. */
export interface Reading {
  /** Without its workload. */
  readonly spec: WorkSpec;
  /** Changes with what this cluster is to run, and with nothing else. */
  readonly revision: string;
  /** The ordinary objects, and the default namespace where no manifest declares it. */
  readonly parts: readonly Part[];
  /** In the order in which they run. */
  readonly hooks: readonly HookPart[];
  readonly skippedHooks: readonly string[];
  /** Of the parts and the hooks. */
  readonly identities: ReadonlySet<string>;
  /** The names of its own admission webhooks. */
  readonly webhooks: ReadonlySet<string>;
  /** Whether the member still serves its kinds as it did when this was read, and their rules are the same. */
  isCurrent(): boolean;
}

export function hooksAt({ hooks }: Reading, event: HookEvent): HookPart[] {
  return hooks.filter(({ hook }) => hook.events.includes(event));
}

/** Most passes write nothing, so a manifest is kept as text, at a fraction of the size, and parsed when it is needed. */
function shelved({ manifest, ...rest }: Wanted): Wanted {
  const text = Buffer.from(JSON.stringify(manifest));
  return {
    ...rest,
    get manifest(): Manifest {
      return parseJson(text.toString());
    },
  };
}

function toPart({ interpreter }: MemberContext, item: Item): Part {
  if (!item.wanted) return { ...item, phase: "rest", isData: false };
  const { manifest, rules } = item.wanted;
  return {
    ...item,
    raw: { kind: manifest.kind, metadata: { name: manifest.metadata.name } },
    wanted: shelved(item.wanted),
    phase: phaseOf(rules),
    isData: interpreter.isRetained(manifest, undefined),
    defines: rules.servesKind?.(manifest) ? rules.definedKind?.(manifest) : undefined,
  };
}

function impliedNamespace(member: MemberContext, name: string): Item[] {
  const manifest = { apiVersion: NAMESPACES.apiVersion, kind: NAMESPACES.kind, metadata: { name } };
  return resolve({ workload: { manifests: [manifest] } }, member).map((item) => {
    const named = { ...item, ordinal: -1, label: `the default namespace ${name}` };
    return named.wanted ? { ...named, wanted: { ...named.wanted, hash: IMPLIED_HASH, isBundled: true } } : named;
  });
}

async function read(member: MemberContext, work: StoredWork): Promise<Reading> {
  const { discovery, client, interpreter } = member;
  const { workload, ...spec } = specOf(work);
  const { defaultNamespace } = spec.bundle ?? {};
  const revision = hashJson([workload, defaultNamespace]);
  const servingOf = (type: Pick<Manifest, "apiVersion" | "kind">): string => JSON.stringify(discovery.find(type));
  const kinds = new Map<string, { type: Pick<Manifest, "apiVersion" | "kind">; serving: string; rules: KindRules }>();
  const [all, skippedHooks, webhooks] = [[] as Part[], [] as string[], new Set<string>()];
  const breathe = timeSlicer(client.signal);

  for (const item of resolveEach(fullSpecOf(work), member)) {
    const { raw, wanted, hook } = item;
    const skipped = describeSkippedHook(raw);
    if (skipped) skippedHooks.push(skipped);
    if (hook?.events.length === 0) continue;
    const type = { apiVersion: String(raw.apiVersion), kind: String(raw.kind) };
    const key = `${type.apiVersion}/${groupKind(type)}`;
    if (!kinds.has(key)) kinds.set(key, { type, serving: servingOf(type), rules: interpreter.rulesOf(type) });
    for (const name of wanted?.rules.webhooks?.(wanted.manifest) ?? []) webhooks.add(name);
    all.push(toPart(member, item));
    await breathe();
  }
  const isDeclared = all.some(({ wanted }) => wanted?.rules.isNamespace && wanted.ref.name === defaultNamespace);
  if (defaultNamespace && !isDeclared && defaultNamespace !== member.homeNamespace)
    all.unshift(...impliedNamespace(member, defaultNamespace).map((item) => toPart(member, item)));

  const placeOf = ({ hook, raw }: HookPart): Parameters<typeof compareHooks>[0] => ({
    weight: hook.weight,
    name: String(dig(raw, "metadata", "name")),
    kind: String(raw.kind),
  });
  const hooks = all.filter((part): part is HookPart => part.hook !== undefined);
  return {
    spec,
    revision,
    parts: all.filter(({ hook }) => !hook),
    hooks: hooks.sort((a, b) => compareHooks(placeOf(a), placeOf(b))),
    skippedHooks,
    identities: new Set(all.flatMap(({ wanted }) => wanted?.identity ?? [])),
    webhooks,
    isCurrent: () =>
      kinds
        .values()
        .every(({ type, serving, rules }) => servingOf(type) === serving && interpreter.rulesOf(type) === rules),
  };
}

/** Keeps the reading of each Bundle's Work until its spec changes, or the way in which the member serves its kinds. */
export class Readings {
  readonly #member: MemberContext;
  readonly #byName = new Map<string, { readonly specJson: string; readonly reading: Promise<Reading> }>();

  constructor(member: MemberContext) {
    this.#member = member;
  }

  /** Whether the Work is a Bundle's. Most are not, and are not parsed to find that out. */
  covers(work: StoredWork): boolean {
    if (this.#byName.get(work.name)?.specJson === work.specJson) return true;
    this.forget(work.name);
    return /"bundle":\s*\{/.test(work.specJson) && specOf(work).bundle !== undefined;
  }

  /** Rejects where the Work's content is missing, or its edits do not fit. */
  async of(work: StoredWork): Promise<Reading> {
    const known = this.#byName.get(work.name);
    const last = known?.specJson === work.specJson ? await known.reading.catch(() => undefined) : undefined;
    if (last?.isCurrent()) return last;
    const latest = this.#byName.get(work.name);
    if (latest !== known && latest?.specJson === work.specJson) return latest.reading;
    const reading = read(this.#member, work);
    this.#byName.set(work.name, { specJson: work.specJson, reading });
    return reading;
  }

  forget(name: string): void {
    this.#byName.delete(name);
  }
}
