/** Beside 0, and 1 for any other failure. Pipelines depend on these, so none may ever change. */
export const Exit = {
  timedOut: 2,
  /** The object does not exist, or no policy places it. */
  notPlaced: 3,
  /** The rollout was rolled back, or is paused past its deadline. Or a Job failed. */
  rolloutFailed: 4,
} as const;
