import { settlesWithin } from '../../common/promises.js';
import { counted } from '../../common/words.js';
import type { Command, CommandCall, CommandParameter, LineSoFar } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { routeNote, routeRows } from '../../container/status/route-rows.js';
import { matchingWildcard } from '../patterns.js';
import { didYouMean } from '../lookup.js';
import { logged } from '../log-line.js';

const PATIENCE_MS = 2000;

export function routeCommands(container: Container): Command[] {
  const switching = (stopped: boolean) => ({
    arguments: [routeParameter(container, '<routes...>', 'Route IDs, in which * is any text.')],
    run({ args, print }: CommandCall) {
      for (const id of new Set(args.flatMap((word) => routesFor(container, word)))) {
        container.kernel.router.routes.setStopped(id, stopped);
        print(logged(container, `Route ${id} was ${stopped ? 'stopped' : 'started'}`));
      }
    },
  });
  return [
    {
      name: 'route:list',
      aliases: ['camel:route-list'],
      description: 'Lists the routes, with who waits for what.',
      options: [{ usage: '-a, --all', description: 'Also lists the steps inside components, whose IDs have a colon.' }],
      lists: true,
      run: ({ options, table }) =>
        table(routeRows(container, options.all === true), {
          Route: ({ id }) => id,
          Status: ({ state }) => state,
          'Total #': ({ total }) => total,
          'Dropped #': ({ dropped }) => dropped,
          'Failed #': ({ failed }) => failed,
          'Inflight #': ({ inflight, waiting }) => inflight + waiting,
          Owner: ({ owner }) => owner,
          Note: routeNote,
        }),
    },
    {
      name: 'route:stop',
      aliases: ['camel:route-stop', 'camel:route-suspend'],
      description: 'Makes senders wait at routes. It lasts across reloads, until route:start or a restart.',
      ...switching(true),
    },
    {
      name: 'route:start',
      aliases: ['camel:route-start', 'camel:route-resume'],
      description: 'Lets the records that wait at stopped routes go on.',
      ...switching(false),
    },
    {
      name: 'route:drain',
      description: 'Sends the records that wait for a route that is not deployed, parked ones too, to another route.',
      arguments: [
        routeParameter(container, '<missing>', 'The route that they wait for.'),
        routeParameter(container, '<route>', 'The route that takes its place for them.'),
      ],
      async run(call) {
        const [missing, route] = call.args;
        const { router } = container.kernel;
        if (!missingRoutes(container).includes(missing))
          throw new Error(`nothing waits for a missing route ${missing}; see route:list`);
        refuseUndeployed(container, route);
        const count = await explainingDelay(container, router.corrections.divert(missing, route), call);
        return logged(container, `Sent ${counted(count, 'record')} that waited for ${missing} to ${route}`);
      },
    },
  ];
}

function routesFor(container: Container, wildcard: string): string[] {
  const routes = matchingWildcard(wildcard, routeRows(container, wildcard.includes(':')), ({ id }) => id);
  if (routes.length === 0) throw noSuchRoute(container, wildcard);
  return routes.map(({ id }) => id);
}

export function routeParameter(container: Container, usage: string, description: string): CommandParameter {
  const complete = ({ typed }: LineSoFar) => routeRows(container, typed.includes(':')).map(({ id }) => id);
  return { usage, description, complete };
}

export function missingRoutes({ kernel }: Container): string[] {
  return kernel.router.routes.list().flatMap(({ id, state }) => (state === 'Missing' ? id : []));
}

export function noSuchRoute({ kernel }: Container, id: string): Error {
  const deployed = kernel.router.routes.list().flatMap((route) => (route.owner === undefined ? [] : route.id));
  return new Error(`route ${id} is not deployed${didYouMean(id, deployed)}`);
}

export function refuseUndeployed(container: Container, id: string): void {
  if (!container.kernel.router.routes.route(id)) throw noSuchRoute(container, id);
}

/** The routes that `--via` names. Only commas part them, since an ID may hold blanks. */
export function viaOf(container: Container, { options }: CommandCall): string[] {
  const via = String(options.via ?? '').match(/[^\s,]([^,]*[^\s,])?/g) ?? [];
  for (const id of via) refuseUndeployed(container, id);
  return via;
}

/** Awaits a delivery, and tells the operator which routes hold records up if it takes long. */
export async function explainingDelay<Result>(
  container: Container,
  work: Promise<Result>,
  call: CommandCall,
): Promise<Result> {
  if (!(await settlesWithin(work, PATIENCE_MS))) {
    for (const route of routeRows(container, false)) {
      const holdsUp = route.state !== 'Started' && route.waiting + route.inflight > 0;
      if (holdsUp) call.print(`Route ${route.id} is ${route.state}: ${routeNote(route)}`, 'warning');
    }
  }
  return work;
}
