/** A fault at a line of a manifest file. Its message never quotes the file, which may hold a Secret. */
export class ManifestError extends Error {
  override readonly name = "ManifestError";
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}

export function breaksIn(text: string): number {
  return text.split("\n").length - 1;
}
