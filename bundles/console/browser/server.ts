// Every request to the container, and the token that goes with it.
import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';

const TOKEN_KEY = 'keelson.token';
const RETRY_MS = 2000;
const NO_ANSWER = 'the container does not answer';

/** Changes when the container is back after an absence or a restart. Every view then reads anew. */
export const Contact = createContext(0);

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
  return error instanceof Refusal ? error : new Refusal(0, NO_ANSWER);
}

export async function request(path: string, init: RequestInit = {}, secret = localStorage.getItem(TOKEN_KEY)) {
  const response = await fetch(`api/${path}`, {
    ...init,
    headers: secret ? { authorization: `Bearer ${secret}` } : {},
  });
  if (response.ok) return response;
  // An answer in any other form is a proxy's.
  const { error = `${NO_ANSWER} (status ${response.status})` } = (await response.json().catch(() => ({}))) as {
    error?: string;
  };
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

/** Whether asking again may help, as opposed to changing the question. */
const mayPass = ({ status }: Refusal) => status !== 400 && status !== 401;

/**
 * Reads `path`, if there is one. It does so again whenever `round` changes, after a failure that may pass, and `everyMs`
 * after each answer while the page can be seen.
 */
export function useApi<Data>(path: string | undefined, { everyMs = 0, round = 0, timeoutMs = 0 } = {}): Loaded<Data> {
  const [state, setState] = useState<Omit<Loaded<Data>, 'isLoading'> & { key?: string }>({});
  const [isVisible, contact] = [useVisibility(), useContext(Contact)];
  const key = `${round} ${path}`;
  const isPaused = everyMs > 0 && !isVisible && state.key === key;
  useEffect(() => {
    if (isPaused || path === undefined) return undefined;
    const leaving = new AbortController();
    let timer: number | undefined;
    const load = async () => {
      const signal = AbortSignal.any([leaving.signal, ...(timeoutMs > 0 ? [AbortSignal.timeout(timeoutMs)] : [])]);
      let pauseMs = everyMs;
      try {
        setState({ key, data: (await (await request(path, { signal })).json()) as Data });
      } catch (error) {
        if (leaving.signal.aborted) return;
        const refusal = refusalOf(error);
        setState((before) => ({ key, refusal, data: before.key === key ? before.data : undefined }));
        if (mayPass(refusal)) pauseMs ||= RETRY_MS;
      }
      if (pauseMs > 0 && !leaving.signal.aborted) timer = setTimeout(() => void load(), pauseMs);
    };
    void load();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [key, isPaused, contact]);
  return { ...state, isLoading: state.key !== key };
}

/** Hands over each JSON line of an answer. A stream that fails half-way says why in its last line. */
export async function readLines<Line>(path: string, init: RequestInit, onLine: (line: Line, index: number) => void) {
  const { body } = await request(path, init);
  const reader = body!.pipeThrough(new TextDecoderStream()).getReader();
  let [rest, index] = ['', 0];
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop()!;
    for (const text of lines) {
      const line = JSON.parse(text) as Line & { error?: string };
      if (line.error !== undefined) throw new Refusal(503, line.error);
      onLine(line, index++);
    }
  }
}

/** Follows `path` while it is wanted and the page can be seen, and connects again when the stream ends. */
export function useStream<Line>(path: string, isWanted: boolean, onLine: (line: Line, index: number) => void) {
  const [refusal, setRefusal] = useState<Refusal>();
  const [isOpen, contact] = [useVisibility() && isWanted, useContext(Contact)];
  useEffect(() => {
    if (!isOpen) return undefined;
    const leaving = new AbortController();
    let timer: number | undefined;
    const follow = async () => {
      try {
        await readLines<Line>(path, { signal: leaving.signal }, (line, index) => {
          setRefusal(undefined);
          onLine(line, index);
        });
      } catch (error) {
        if (leaving.signal.aborted) return;
        setRefusal(refusalOf(error));
        if (!mayPass(refusalOf(error))) return;
      }
      if (!leaving.signal.aborted) timer = setTimeout(() => void follow(), RETRY_MS);
    };
    void follow();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path, isOpen, contact]);
  return { refusal, isLive: isOpen && !refusal };
}

function useVisibility(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const follow = () => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', follow);
    return () => document.removeEventListener('visibilitychange', follow);
  }, []);
  return isVisible;
}
