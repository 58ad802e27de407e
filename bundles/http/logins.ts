import { hash } from 'node:crypto';
import { HttpError, type HttpExchange } from 'keelson';

const CHALLENGE = { headers: { 'www-authenticate': 'Basic realm="keelson", charset="UTF-8"' } };

/** BASIC authentication against the `user.*` keys. */
export class Logins<Login extends { password: string } = { password: string }> {
  /** By a digest of name and password, so that the time of a look-up tells nothing about either. */
  private readonly known = new Map<string, Login & { name: string }>();
  private readonly passwords = new Set<string>();

  constructor(users: Readonly<Record<string, Login>>) {
    for (const [name, login] of Object.entries(users)) {
      this.known.set(digest(Buffer.from(`${name}:${login.password}`)), { ...login, name });
      this.passwords.add(digest(Buffer.from(login.password)));
    }
  }

  get isEmpty(): boolean {
    return this.known.size === 0;
  }

  /** The login that the request is made with, or a 401. */
  check({ request }: HttpExchange): Login & { name: string } {
    const [, credentials] = /^basic +(\S+)/i.exec(request.headers.authorization ?? '') ?? [];
    if (credentials === undefined) throw new HttpError(401, 'a login is needed', CHALLENGE);
    const login = this.known.get(digest(Buffer.from(credentials, 'base64')));
    if (!login) throw new HttpError(401, 'the login is not known', CHALLENGE);
    return login;
  }

  /** Whether the request has a login's password as Splunk's token, which may also follow any name in BASIC. */
  hasToken({ request }: HttpExchange): boolean {
    const [, scheme, text] = /^(splunk|basic) +(.+)/i.exec(request.headers.authorization ?? '') ?? [];
    if (text === undefined) return false;
    const login = scheme.toLowerCase() === 'basic' ? Buffer.from(text, 'base64') : undefined;
    return this.passwords.has(digest(login?.subarray(login.indexOf(':') + 1) ?? Buffer.from(text, 'latin1')));
  }
}

function digest(credentials: Buffer): string {
  return hash('sha256', credentials, 'base64');
}
