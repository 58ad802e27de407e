// The address bar holds the view and all its choices, so that any state can be linked to.
import { useEffect, useState } from 'preact/hooks';

/** How long a view that is gone back to may take to grow to where it was scrolled. */
const RESTORING_MS = 3000;

const pageOf = ({ pathname, search }: Location) => [pathname, ...new URLSearchParams(search).getAll('page')].join();

/** The scroll position stays, unless the address is of another view or page. */
export function go(address: string): void {
  const before = pageOf(location);
  history.replaceState({ scrollY }, '');
  history.pushState(null, '', address);
  if (pageOf(location) !== before) scrollTo(0, 0);
  dispatchEvent(new PopStateEvent('popstate'));
}

// The browser would restore the position at once, while the view is still too short for it.
addEventListener('popstate', ({ state }) => {
  const top = (state as { scrollY: number } | null)?.scrollY;
  if (top === undefined) return;
  const growth = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY >= top - 1) growth.disconnect();
  });
  growth.observe(document.body);
  setTimeout(() => growth.disconnect(), RESTORING_MS);
});

/** The present address with some parameters changed. An empty value removes one. */
export function addressWith(changes: Record<string, string | readonly string[] | undefined>): string {
  const query = new URLSearchParams(location.search);
  for (const [name, value = []] of Object.entries(changes)) {
    query.delete(name);
    for (const item of [value].flat()) if (item !== '') query.append(name, item);
  }
  return `${location.pathname}${query.size > 0 ? '?' : ''}${query}`;
}

export function usePlace(): { view: string; query: URLSearchParams } {
  const [, setAddress] = useState(location.href);
  useEffect(() => {
    const follow = () => setAddress(location.href);
    addEventListener('popstate', follow);
    return () => removeEventListener('popstate', follow);
  }, []);
  return { view: location.pathname.split('/').at(-1)!, query: new URLSearchParams(location.search) };
}
