import { useLayoutEffect, useState } from "preact/hooks";

const THEME_KEY = "freshet.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

interface Theme {
  isDark: boolean;
  toggle: () => void;
}

/** Follows the system until the user chooses otherwise, and again once they choose what it says. */
export function useTheme(): Theme {
  const [, redraw] = useState({});
  const [choice, isSystemDark] = [localStorage.getItem(THEME_KEY), system.matches];
  const isDark = choice === null ? isSystemDark : choice === "dark";
  // Before the views draw, since charts read their colours from the page.
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  useLayoutEffect(() => {
    system.onchange = () => redraw({});
  }, []);
  function toggle(): void {
    if (isDark !== isSystemDark) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, isDark ? "light" : "dark");
    redraw({});
  }
  return { isDark, toggle };
}

const MOON = "M20 14.5A8 8 0 0 1 9.5 4 8 8 0 1 0 20 14.5Z";
const SUN =
  "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8Zm0-5v2m0 14v2m9-9h-2M5 12H3m15.4-6.4L17 7M7 17l-1.4 1.4m12.8 0L17 17M7 7 5.6 5.6";

export function ThemeButton({ isDark, toggle }: Theme) {
  const label = `Switch to the ${isDark ? "light" : "dark"} theme`;
  return (
    <button class="icon" aria-label={label} title={label} onClick={toggle}>
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <path d={isDark ? SUN : MOON} />
      </svg>
    </button>
  );
}
