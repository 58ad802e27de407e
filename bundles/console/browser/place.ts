// The address bar holds the view and all its choices, so that any state can be linked to.
import { useEffect, useState } from 'preact/hooks';

export function go(address: string): void {
  history.pushState(null, '', address);
  dispatchEvent(new PopStateEvent('popstate'));
}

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
