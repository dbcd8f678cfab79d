/** The address bar holds the page and its filters, so that any view can be reloaded or bookmarked. */
import { useEffect, useState } from "preact/hooks";

function announce(): void {
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Makes a plain click on a link to another page change the page without loading it again. */
export function followLinks(): void {
  addEventListener("click", (event) => {
    const href = event.target instanceof Element ? event.target.closest("a")?.getAttribute("href") : undefined;
    if (!href?.startsWith("/") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    history.pushState(null, "", href);
    announce();
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  });
}

export function useLocation(): URL {
  const [href, setHref] = useState(location.href);
  useEffect(() => {
    const update = (): void => setHref(location.href);
    update();
    addEventListener("popstate", update);
    return () => removeEventListener("popstate", update);
  }, []);
  return new URL(href);
}

/** An empty value removes its parameter. */
export function setParameters(values: Readonly<Record<string, string>>): void {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(values)) {
    if (value === "") url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  history.replaceState(null, "", url);
  announce();
}
