import type { Argument, Command, Option } from "commander";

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
