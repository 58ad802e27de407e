import { serveHttp, type Context, type HttpHandler } from 'keelson';
import type { Admin, Notice } from 'keelson/admin';
import { Access, TICKET_MINUTES } from './access.js';
import type { ConsoleSettings } from './index.js';

export async function startConsole(ctx: Context<ConsoleSettings>): Promise<void> {
  const container = ctx.use<Admin>('keelson.container');
  const access = await Access.open(ctx);
  container.hide(access.token);

  // Most containers never see a browser, and load no more than this.
  let site: Promise<HttpHandler> | undefined;
  const { url } = await serveHttp(ctx, ctx.config, async (exchange) => {
    site ??= import('./site.js').then(({ createSite }) => createSite(ctx, container, access));
    await (
      await site
    )(exchange);
  });

  // What follows a # stays in the browser: it is in no request, and in no Referer.
  const address = url.replace('//0.0.0.0:', '//127.0.0.1:').replace('//[::]:', '//[::1]:');
  const linkWith = (ticket: string) => `${address}/#ticket=${ticket}`;
  // A configured token is a secret of its cfg file, and those are never shown.
  const lastingLink = ctx.config.token === undefined ? `${address}/#token=${access.token}` : undefined;
  const firstLink = `${linkWith(access.firstTicket)} (works once, within ${TICKET_MINUTES} minutes)`;
  const notice: Notice = { onScreen: `Console: ${lastingLink ?? firstLink}`, elsewhere: `Console: ${firstLink}` };
  ctx.provide('notice.console', notice);
  ctx.command({
    name: 'console:url',
    description: 'Prints an address that opens the web console.',
    options: [{ usage: '--once', description: `One that works once, within ${TICKET_MINUTES} minutes.` }],
    run: ({ options }) => (!options.once && lastingLink) || linkWith(access.newTicket()),
  });
  ctx.source(() => ctx.log.info(`listening on ${url}; console:url prints an address that opens it`));
}
