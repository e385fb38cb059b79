// Parsers for the flags of the development commands.
import { resolve } from "node:path";
import { InvalidArgumentError } from "commander";
import { USER_DIR } from "./checkout.mjs";

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

/** Relative to where the user typed the command. */
export function userPath(text: string): string {
  if (text === "") throw new InvalidArgumentError("Give a path.");
  return resolve(USER_DIR, text);
}
