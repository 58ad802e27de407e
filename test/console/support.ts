import { call } from '../http/support.ts';
import { bundle, makeHome } from '../support/home.ts';
import { freePort } from '../support/network.ts';

export const TOKEN = 'a-token-for-these-tests';
export const CORE = {
  'etc/org.talend.eventlogging.agent.cfg': { agentid: 'edge-1' },
  'etc/org.talend.eventlogging.server.cfg': '',
};
export const PICKY = bundle(
  'picky',
  `ctx.route('picky', (event) => { if (event.logMessage?.includes('bad')) throw new Error('cannot take ' + event.logMessage); });`,
);

export async function consoleHome(files = {}, settings: object = { token: TOKEN }) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const api = (path, token = TOKEN, options = {}) =>
    call(`${url}/api/${path}`, { headers: { authorization: `Bearer ${token}` }, ...options });
  return { home: makeHome({ 'etc/console.cfg': { port, ...settings }, ...files }), url, api };
}
