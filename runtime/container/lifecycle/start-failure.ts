import { Conflict, messageOf, userFramesOf } from '../../common/errors.js';
import { isPassingFailure } from '../../common/passing-failure.js';
import { MissingService } from './activation.js';

/** Why a bundle or a component does not run as its files say. The kind tells when to try again. */
export interface StartFailure {
  /**
   * `waiting` and `conflict`: when anything else has started or stopped. `passing`: then, and after a pause.
   * `load` and `failed`: when its files change.
   */
  kind: 'waiting' | 'conflict' | 'passing' | 'load' | 'failed';
  reason: string;
  /** Where in the user's code it was thrown. */
  frames: readonly string[];
  isAddressBusy?: boolean;
}

export function startFailureOf(error: unknown): StartFailure {
  const kind = kindOf(error);
  return {
    kind,
    reason: messageOf(error),
    frames: kind === 'failed' ? userFramesOf(error) : [],
    isAddressBusy: isAddressBusy(error),
  };
}

export function dependsOnOthers(startFailure: StartFailure | undefined): boolean {
  return startFailure?.kind === 'waiting' || startFailure?.kind === 'conflict' || startFailure?.kind === 'passing';
}

export function describeStartFailure({ reason, frames }: StartFailure): string {
  return [reason, ...frames.slice(0, 5)].join('\n    ');
}

function kindOf(error: unknown): StartFailure['kind'] {
  if (error instanceof MissingService) return 'waiting';
  if (error instanceof Conflict) return 'conflict';
  return isPassingFailure(error) || isAddressBusy(error) ? 'passing' : 'failed';
}

function isAddressBusy(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code } = error as NodeJS.ErrnoException;
  return code === 'EADDRINUSE' || code === 'EADDRNOTAVAIL' || isAddressBusy(error.cause);
}
