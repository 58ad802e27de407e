// Every request to the container, and the token that goes with it.
import { useEffect, useState } from 'preact/hooks';

const TOKEN_KEY = 'keelson.token';

export class Refusal extends Error {
  /** 0 if there was no answer. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function refusalOf(error: unknown): Refusal {
  return error instanceof Refusal ? error : new Refusal(0, 'the container does not answer');
}

export async function request(path: string, init: RequestInit = {}, secret = localStorage.getItem(TOKEN_KEY)) {
  const response = await fetch(`api/${path}`, {
    ...init,
    headers: secret ? { authorization: `Bearer ${secret}` } : {},
  });
  if (response.ok) return response;
  const { error = response.statusText } = (await response.json().catch(() => ({}))) as { error?: string };
  throw new Refusal(response.status, error);
}

/** Takes a token, or the part of an address after its #. A wrong one does not replace one that works. */
export async function signIn(text: string): Promise<void> {
  const [, kind, secret = text.trim()] = /#(token|ticket)=(\S+)/.exec(text) ?? [];
  if (!/^[!-~]+$/.test(secret)) throw new Refusal(401, 'that is not a token');
  let token = secret;
  if (kind === 'ticket')
    ({ token } = (await (await request('login', { method: 'POST' }, secret)).json()) as { token: string });
  else await request('bundles', { method: 'HEAD' }, secret).catch(wrongToken);
  localStorage.setItem(TOKEN_KEY, token);
}

function wrongToken(error: unknown): never {
  throw refusalOf(error).status === 401 ? new Refusal(401, "that is not this container's token") : error;
}

export function signOut(): void {
  localStorage.removeItem(TOKEN_KEY);
  location.reload();
}

export interface Loaded<Data> {
  /** The last good answer stays while the next is on its way, and while a repeated request fails. */
  data?: Data;
  refusal?: Refusal;
  isLoading: boolean;
}

/** Reads `path`, and again whenever `round` changes, or `everyMs` after each answer while the page can be seen. */
export function useApi<Data>(path: string, { everyMs = 0, round = 0 } = {}): Loaded<Data> {
  const [state, setState] = useState<Omit<Loaded<Data>, 'isLoading'> & { key?: string }>({});
  const isVisible = useVisibility();
  const key = `${round} ${path}`;
  const isPaused = everyMs > 0 && !isVisible && state.key === key;
  useEffect(() => {
    if (isPaused) return undefined;
    const leaving = new AbortController();
    let timer: number | undefined;
    const load = async () => {
      try {
        const data = (await (await request(path, { signal: leaving.signal })).json()) as Data;
        setState({ key, data });
      } catch (error) {
        if (leaving.signal.aborted) return;
        setState((before) => ({ key, refusal: refusalOf(error), data: before.key === key ? before.data : undefined }));
      }
      if (everyMs > 0 && !leaving.signal.aborted) timer = setTimeout(() => void load(), everyMs);
    };
    void load();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [key, isPaused]);
  return { ...state, isLoading: state.key !== key };
}

export function useVisibility(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const follow = () => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', follow);
    return () => document.removeEventListener('visibilitychange', follow);
  }, []);
  return isVisible;
}
