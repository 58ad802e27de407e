import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { codeOf, messageOf } from 'keelson';

const MAX_COMPLAINT_CHARACTERS = 1000;

/**
 * What journalctl prints, for as long as it runs. It is read no faster than it is asked for. `onComplaint` gets all that
 * it has said on standard error, on one line.
 */
export async function* journalctl(
  args: readonly string[],
  signal: AbortSignal,
  onComplaint: (complaint: string) => void = () => {},
): AsyncGenerator<Buffer> {
  const env = { ...process.env, LC_ALL: 'C', SYSTEMD_COLORS: '0', SYSTEMD_LOG_TARGET: 'console' };
  // A group of its own, or a Ctrl-C would end it before the input has stopped. It ends when its reader has gone.
  const child = spawn('journalctl', ['--no-pager', ...args], {
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const closed = once(child, 'close') as Promise<[code: number | null, signal: string | null]>;
  closed.catch(() => {});
  const end = () => {
    child.kill('SIGKILL');
    child.stdout.destroy();
  };
  let said = '';
  const complaint = () => said.replaceAll(/\s+/g, ' ').trim();
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    said = (said + text).slice(-MAX_COMPLAINT_CHARACTERS);
    onComplaint(complaint());
  });
  signal.addEventListener('abort', end);
  try {
    signal.throwIfAborted();
    yield* child.stdout as AsyncIterable<Buffer>;
    const [code, killedBy] = await closed;
    if (code !== 0) throw new Error(complaint() || `journalctl ended with ${killedBy ?? `the status ${code}`}`);
  } catch (error) {
    const isMissing = codeOf(error) === 'ENOENT';
    throw new Error(isMissing ? "journalctl is not on the PATH; install systemd's" : messageOf(error), {
      cause: error,
    });
  } finally {
    signal.removeEventListener('abort', end);
    end();
  }
}

/** The cursor of the newest entry, if there is one, and what journalctl says of how much this user may read. */
export async function survey(source: readonly string[], signal: AbortSignal) {
  let [printed, complaint] = ['', ''];
  // It gives such hints only with a format that is meant for people.
  const args = [...source, '--lines=1', '--show-cursor', '--output=short'];
  try {
    for await (const chunk of journalctl(args, signal, (said) => (complaint = said)))
      printed += chunk.toString('latin1');
  } catch (error) {
    if (!printed.startsWith('-- No entries --')) throw error;
  }
  return { newest: /\n-- cursor: (\S+)\n$/.exec(printed)?.[1], complaint };
}
