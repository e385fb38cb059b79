import type { ReactNode } from "react";
import type { Tone } from "./health.ts";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z";

/** Strokes on a grid of 16 by 16. Each tone has a shape of its own, so that it can be told without its colour. */
const PATHS = {
  good: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  bad: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4ZM6 6l4 4M10 6l-4 4",
  warn: "M8 2l6.5 11.5h-13ZM8 6.5v3M8 11.5v.01",
  busy: "M13.5 8a5.5 5.5 0 1 1-1.9-4.15M12.25 1.5v2.75H9.5",
  unknown: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.5 1.6c-.5.3-.8.6-.8 1.1M8 11.3v.01`,
  neutral: `${RING}M8 7.5v3.5M8 5.1v.01`,
  logo: "M3.25 10.5a2 2 0 1 0 0 4 2 2 0 0 0 0-4ZM10 1.75h4.25V6H10ZM5.25 12.5c4.25 0 6.9-2 6.9-6.5",
  overview: "M2 2h5v5H2ZM9 2h5v5H9ZM2 9h5v5H2ZM9 9h5v5H9Z",
  clusters: "M2 2.5h12V7H2ZM2 9h12v4.5H2ZM4.5 4.75v.01M4.5 11.25v.01",
  workloads: "M8 1.5l5.75 3.25v6.5L8 14.5l-5.75-3.25v-6.5ZM2.25 4.75 8 8l5.75-3.25M8 8v6.5",
  rollouts: "M1.75 13.5h4v-4h4v-4h4.5M12 3.25l2.25 2.25L12 7.75",
  services: "M2 5h11.5M11 2.5 13.5 5 11 7.5M14 11H2.5M5 8.5 2.5 11 5 13.5",
  tenants:
    "M6 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5ZM1.5 13.5c0-4.7 9-4.7 9 0M11 2.8a2.5 2.5 0 0 1 0 4.4M12.5 10.2c1.2.6 2 1.7 2 3.3",
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5 4.75 4.75 0 0 0 0-9.5ZM10.5 10.5 14 14",
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  lock: "M3.25 7h9.5v7h-9.5ZM5.25 7V4.75a2.75 2.75 0 0 1 5.5 0V7",
  empty: "M1.75 9 4 3h8l2.25 6v4H1.75ZM1.75 9H5.5l1 1.75h3l1-1.75h3.75",
  spinner: "M14 8a6 6 0 1 1-6-6",
  copy: "M5.5 5.5H14V14H5.5ZM3.25 10.5H2V2h8.5v1.25",
  check: "M3 8.5l3.25 3.25L13 4.5",
  plus: "M8 3v10M3 8h10",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  right: "M6 3.5 10.5 8 6 12.5",
  system: "M1.75 2.75h12.5v8.5H1.75ZM5.5 14h5M8 11.25V14",
  light:
    "M8 5.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5ZM8 1.25v1.5M8 13.25v1.5M1.25 8h1.5M13.25 8h1.5M3.2 3.2l1.1 1.1M11.7 11.7l1.1 1.1M3.2 12.8l1.1-1.1M11.7 4.3l1.1-1.1",
  dark: "M13.75 9.5A6 6 0 1 1 6.5 2.25a5.2 5.2 0 0 0 7.25 7.25Z",
};

export type IconName = keyof typeof PATHS;

interface IconProps {
  readonly name: IconName;
  readonly size?: number;
  readonly className?: string;
  readonly tone?: Tone;
}

/** Screen readers pass over it, so words must stand beside it. */
export function Icon({ name, size = 16, className = "", tone }: IconProps): ReactNode {
  return (
    <svg
      className={`icon ${className}`}
      data-tone={tone}
      width={size}
      height={size}
      viewBox="0 0 16 16"
      fill="none"
      stroke="currentColor"
      strokeWidth={size > 20 ? 1 : 1.5}
      strokeLinecap="round"
      strokeLinejoin="round"
      aria-hidden="true"
    >
      <path d={PATHS[name]} />
    </svg>
  );
}

export function ToneIcon({ tone, size }: { readonly tone: Tone; readonly size?: number }): ReactNode {
  return <Icon name={tone} tone={tone} size={size} className="tone-icon" />;
}
