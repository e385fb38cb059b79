import { homedir } from "node:os";
import { Argument, type Command, type Option } from "commander";
import { CLUSTERS } from "../../kube/api/cluster.ts";
import { NAMESPACES } from "../../kube/client/builtin.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import { unlessAborted } from "../../kube/meta/timing.ts";
import { parseDialAddress } from "../../kube/program/flags.ts";
import { openHub, openKube } from "./connection.ts";
import { parseTarget } from "./get/get.ts";
import { fetchAll, type Kind, LISTED, listingOf } from "./get/listings.ts";
import { printLines } from "./output.ts";

/** What the word under the cursor may be. */
export interface Suggestion {
  readonly words: readonly string[];
  /** The name of the argument or flag whose value it is, where the command tree does not list the values. */
  readonly wanted?: string | undefined;
  /** The arguments before it. */
  readonly args: readonly string[];
  /** The values of the flags before it. */
  readonly flags: Readonly<Record<string, string>>;
  /** What is typed of the value, and what precedes that in the same word. */
  readonly partial: string;
  readonly lead: string;
}

function optionsOf(command: Command): Option[] {
  return [...command.options, ...(command.parent ? optionsOf(command.parent) : [])];
}

/** Reads a command line, whose last word is the one to complete, against the command tree. */
export function suggest(program: Command, line: readonly string[]): Suggestion {
  let command = program;
  let open: Option | undefined;
  const args: string[] = [];
  const flags: Record<string, string> = {};
  const find = (flag: string): Option | undefined =>
    optionsOf(command).find(({ long, short }) => [long, short].includes(flag));
  const split = (word: string): string[] => /^(-[^=]+)=(.*)$/.exec(word)?.slice(1) ?? [word];

  // Bash makes a word of every `=`.
  const [partial = "", ...inFlag] = split(line.at(-1) === "=" ? "" : (line.at(-1) ?? "")).reverse();
  for (const word of [...line.slice(0, -1).flatMap(split), ...inFlag].filter((each) => each !== "=")) {
    if (open) {
      flags[open.attributeName()] = word;
      open = undefined;
    } else if (word.startsWith("-")) {
      const option = find(word);
      if (option?.required) open = option;
      else if (option) flags[option.attributeName()] = "true";
    } else {
      const child = command.commands.find((each) => each.name() === word);
      if (child) command = child;
      else args.push(word);
    }
  }

  const base = { args, flags, partial, lead: inFlag.map((flag) => `${flag}=`).join("") };
  const valuesOf = (slot: Argument | Option | undefined): Suggestion =>
    slot?.argChoices ? { ...base, words: slot.argChoices } : { ...base, words: [], wanted: slot?.name() };
  if (open) return valuesOf(open);
  if (partial.startsWith("-")) {
    return {
      ...base,
      words: [...optionsOf(command).flatMap(({ long, hidden }) => (long && !hidden ? long : [])), "--help"],
    };
  }
  if (command.commands.length > 0) return { ...base, words: command.commands.map((each) => each.name()) };
  return valuesOf(command.registeredArguments[args.length]);
}

/** The first argument with which the scripts call back. The words of the line follow it. */
export const COMPLETE = "__complete";
const LOOKUP_MS = 3_000;

/** Each falls back on file names where there is no suggestion. */
const SCRIPTS: Readonly<Record<string, string>> = {
  bash: `_towline() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("$word")
  done < <(towline ${COMPLETE} "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _towline towline`,
  zsh: `#compdef towline
_towline() {
  local -a found
  found=(\${(f)"$(towline ${COMPLETE} "\${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _towline ]]; then _towline "$@"; else compdef _towline towline; fi`,
  fish: `function __towline_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l found (towline ${COMPLETE} $words "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c towline -f -a '(__towline_complete)'`,
};

/** The values of an argument or a flag, known by its name. */
async function lookUp({ wanted, args, flags: given }: Suggestion, signal: AbortSignal): Promise<readonly string[]> {
  const flags = {
    kubeconfig: given.kubeconfig?.replace(/^~(?=\/)/, homedir),
    context: given.context,
    namespace: given.namespace,
    hub: given.hub ? parseDialAddress(given.hub) : undefined,
  };
  const namesOf = async (kind: Kind): Promise<string[]> => {
    const hub = await openHub(flags, signal);
    const query = { namespace: hub.namespace, cluster: given.cluster ?? "", labelSelector: "", name: "" };
    const listing = listingOf(kind, hub, query);
    const names = (await fetchAll(listing)).map(listing.nameOf);
    return kind === "workloads" ? names : names.map((name) => name.slice(name.indexOf("/") + 1));
  };
  if (wanted === "kind") return [...LISTED];
  if (wanted === "name") {
    const { kind } = parseTarget(args[0] ?? "", undefined, {});
    return kind === "retained" || kind === "pods" || kind === "events" ? [] : namesOf(kind);
  }
  if (wanted === "workload") return namesOf("workloads");
  if (wanted !== "cluster" && wanted !== "namespace") return [];
  const client = await openKube(flags, signal);
  const selection = { metadataOnly: true };
  const listed = wanted === "cluster" ? client.list(CLUSTERS, selection) : client.list(NAMESPACES, selection);
  const objects = await listed.catch(ignoring(403));
  if (objects) return objects.map(({ metadata }) => metadata.name);
  // The API server lists neither for a tenant, and the hub tells it its own.
  if (wanted === "cluster") return namesOf("clusters");
  const { tenants } = await (await openHub(flags, signal)).api.listTenants({}, { signal });
  return tenants.flatMap(({ namespaces }) => namespaces);
}

/** Bash puts a suggestion on the line unquoted, so one that a shell would interpret is left out. */
export function offered(words: readonly string[], { partial, lead }: Pick<Suggestion, "partial" | "lead">): string[] {
  return [...new Set(words)]
    .filter((word) => word.startsWith(partial) && /^[\w./:-]+$/.test(word))
    .map((word) => lead + word);
}

export async function complete(program: Command, line: readonly string[], stop: AbortSignal): Promise<void> {
  const suggestion = suggest(program, line);
  const signal = AbortSignal.any([stop, AbortSignal.timeout(LOOKUP_MS)]);
  printLines(offered([...suggestion.words, ...(await unlessAborted(lookUp(suggestion, signal), signal))], suggestion));
}

export function addCompletionCommand(program: Command): void {
  program
    .command("completion")
    .description("print a shell's completion script")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .action((shell: string) => console.log(SCRIPTS[shell]));
}
