// What the development commands tell their user. It goes to stderr, which leaves stdout to results.

/** @param {string} message */
export function progress(message) {
  process.stderr.write(`==> ${message}\n`);
}

/**
 * The error's message followed by its causes', where `fetch` keeps the useful part.
 * @param {unknown} error
 * @returns {string}
 */
export function explain(error) {
  if (!(error instanceof Error)) return String(error);
  const cause = error.cause === undefined ? "" : explain(error.cause);
  return error.message.includes(cause) ? error.message : `${error.message}: ${cause}`;
}

/**
 * Prints the error without a stack, and makes this process exit with status 1.
 * @param {unknown} error
 */
export function reportFailure(error) {
  process.stderr.write(`error: ${explain(error)}\n`);
  process.exitCode = 1;
}
