import { styleText } from "node:util";

type Paint = (text: string) => string;

/** Paints text that is printable already: `printable` would destroy the colours. */
export type Style = Readonly<Record<"bold" | "dim" | "red" | "green" | "yellow" | "cyan" | "magenta" | "blue", Paint>>;

function styleOf(paint: (name: keyof Style) => Paint): Style {
  return {
    bold: paint("bold"),
    dim: paint("dim"),
    red: paint("red"),
    green: paint("green"),
    yellow: paint("yellow"),
    cyan: paint("cyan"),
    magenta: paint("magenta"),
    blue: paint("blue"),
  };
}

export const PLAIN: Style = styleOf(() => (text) => text);
export const COLOURED: Style = styleOf((name) => (text) => styleText(name, text, { validateStream: false }));

/** Whether a person reads this stream, on something that obeys escape sequences. */
export function isTerminal(
  stream: { isTTY?: boolean } = process.stdout,
  env: NodeJS.ProcessEnv = process.env,
): boolean {
  return Boolean(stream.isTTY) && env.TERM !== "dumb";
}

/** Colour on a terminal, unless NO_COLOR is set. */
export function styleFor(stream: { isTTY?: boolean } = process.stdout, env: NodeJS.ProcessEnv = process.env): Style {
  return isTerminal(stream, env) && !env.NO_COLOR ? COLOURED : PLAIN;
}
