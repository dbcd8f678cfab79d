import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { store, stored } from "./common/storage.ts";

const themes = ["auto", "light", "dark"];

/** `auto` follows the system. */
export function ThemeButton(): VNode {
  const [theme, setTheme] = useState(() => stored("theme") ?? "auto");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    store("theme", theme);
  }, [theme]);
  return (
    <button type="button" onClick={() => setTheme(themes[themes.indexOf(theme) + 1] ?? "auto")}>
      Theme: {theme}
    </button>
  );
}
