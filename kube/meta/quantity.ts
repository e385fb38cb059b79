const PATTERN = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+)|([KMGTPE])i|([numkMGTPE]))?$/;
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
/** Far beyond any real amount. It keeps an absurd exponent from costing time. */
const MAX_POWER = 100;

/** Whether Kubernetes would read this as a quantity. The length is bounded, since many digits take long to parse. */
export function isQuantity(value: unknown): boolean {
  const text = typeof value === "string" ? value.trim() : (JSON.stringify(value) ?? "");
  return text.length <= MAX_POWER && /^[+-]?\.?\d/.test(text) && PATTERN.test(text);
}

/** A Kubernetes quantity in thousandths, rounded away from zero. What is not a quantity counts as 0. */
export function parseMillis(quantity: unknown): bigint {
  // String() throws on the opaque integers of `parseJson`.
  const text = typeof quantity === "object" ? JSON.stringify(quantity) : String(quantity);
  const [, sign, whole = "", fraction = "", exponent, binary, decimal] = PATTERN.exec(text.trim()) ?? [];
  const digits = BigInt(whole + fraction) * (binary ? 1024n ** BigInt("KMGTPE".indexOf(binary) + 1) : 1n);
  const power = 3 - fraction.length + Number(exponent ?? DECIMAL_EXPONENTS[decimal ?? ""] ?? 0);
  const scale = 10n ** BigInt(Math.min(Math.abs(power), MAX_POWER + (power < 0 ? text.length : 0)));
  const millis = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return sign === "-" ? -millis : millis;
}

export function formatMillis(millis: bigint): string {
  if (millis % 1000n !== 0n) return `${millis}m`;
  let value = millis / 1000n;
  let suffix = "";
  for (const next of ["Ki", "Mi", "Gi", "Ti"]) {
    if (value === 0n || value % 1024n !== 0n) break;
    value /= 1024n;
    suffix = next;
  }
  return `${value}${suffix}`;
}
