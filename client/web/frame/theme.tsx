import { type ReactNode, useLayoutEffect, useState } from "react";
import { Button, Icon } from "../components/index.ts";

const NEXT = { system: "light", light: "dark", dark: "system" } as const;
const STORAGE_KEY = "towline.theme";

type Theme = keyof typeof NEXT;

function storedTheme(): Theme {
  const stored = localStorage.getItem(STORAGE_KEY);
  return stored === "light" || stored === "dark" ? stored : "system";
}

/** Steps through the system's theme, light and dark. The browser remembers the choice. */
export function ThemeButton(): ReactNode {
  const [theme, setTheme] = useState(storedTheme);
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  const step = (): void => {
    localStorage.setItem(STORAGE_KEY, NEXT[theme]);
    setTheme(NEXT[theme]);
  };
  const label = `Theme: ${theme}. Change to ${NEXT[theme]}`;
  return (
    <Button kind="quiet" aria-label={label} title={label} onClick={step}>
      <Icon name={theme} />
    </Button>
  );
}
