import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { isLoopback } from './addresses.js';
import { HttpError } from './http-exchange.js';

/**
 * Refuses what a browser sends on behalf of another site. Browsers say so in headers that a page cannot forge, and other
 * clients send none of them, so no content type or token is needed. `names` are this listener's own, in lower case.
 */
export function refuseOtherSites(request: IncomingMessage, names: ReadonlySet<string>): void {
  const { host, origin, 'sec-fetch-site': site } = request.headers;
  const foreign = site
    ? site !== 'same-origin' && site !== 'none' && !followsLink(request)
    : origin !== undefined && origin.replace(/^https?:\/\//, '') !== host;
  if (foreign) throw new HttpError(403, "a request from another site's page is refused");

  // A site that points its own name at this machine looks like the same origin. With TLS its name fails the handshake.
  if (host === undefined || isOwnName(host, names) || 'encrypted' in request.socket) return;
  if (origin !== undefined || isLoopback(request.socket.localAddress ?? '')) {
    throw new HttpError(403, `this listener does not answer to the name ${host}; add it to allowed.hosts`);
  }
}

/** The page that a link opens is shown to the user, not to the site that had the link. */
function followsLink({ method, headers }: IncomingMessage): boolean {
  return method === 'GET' && headers['sec-fetch-mode'] === 'navigate' && headers['sec-fetch-dest'] === 'document';
}

function isOwnName(host: string, names: ReadonlySet<string>): boolean {
  const name = host.replace(/\.?(:\d*)?$/, '').toLowerCase();
  return names.has(name) || isIP(name.replace(/^\[(.*)\]$/, '$1')) !== 0 || isLoopback(name);
}
