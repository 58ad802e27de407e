import type { CommandParameter, LineSoFar } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { routeRows } from '../../container/status/route-rows.js';
import { didYouMean } from '../suggest.js';

export function routeParameter(container: Container, usage: string, description: string): CommandParameter {
  const complete = ({ typed }: LineSoFar) => routeRows(container, typed.includes(':')).map(({ id }) => id);
  return { usage, description, complete };
}

export function noSuchRoute({ kernel }: Container, id: string): Error {
  const deployed = kernel.router.routes.list().filter(({ owner }) => owner !== undefined);
  return new Error(
    `route ${id} is not deployed${didYouMean(
      id,
      deployed.map((route) => route.id),
    )}`,
  );
}

export function refuseUndeployed(container: Container, id: string): void {
  const route = container.kernel.router.routes.list().find((other) => other.id === id);
  if (route?.owner === undefined) throw noSuchRoute(container, id);
}
