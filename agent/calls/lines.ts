import { MAX_LOG_BYTES } from "../../kube/api/calls.ts";

const FEED = Buffer.from("\n");

/** The last place at or before `index` where a UTF-8 character starts. */
function characterStart(bytes: Buffer, index: number): number {
  const back = [0, 1, 2, 3].find((count) => ((bytes[index - count] ?? 0) & 0xc0) !== 0x80) ?? 0;
  return index - back;
}

/** Regroups bytes into pieces of whole lines, each at most `limit` long. A longer line is broken into several. */
export async function* wholeLines(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  limit: number = MAX_LOG_BYTES,
): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of chunks) {
    rest = Buffer.concat([rest, chunk]);
    for (;;) {
      const whole = rest.subarray(0, limit).lastIndexOf(FEED) + 1;
      if (whole === 0 && rest.length < limit) break;
      const end = whole || characterStart(rest, limit - 1);
      yield whole ? rest.subarray(0, end) : Buffer.concat([rest.subarray(0, end), FEED]);
      rest = rest.subarray(end);
    }
  }
  if (rest.length > 0) yield Buffer.concat([rest, FEED]);
}
