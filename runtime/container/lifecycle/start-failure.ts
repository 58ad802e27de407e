import { Conflict, codeOf, messageOf, userFramesOf } from '../../common/errors.js';
import { isPassingFailure } from '../../common/passing-failure.js';
import { MissingService } from './activation.js';
import type { Binding } from './binding.js';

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
  /** Where a cfg file names what is missing, such as `etc/x.cfg:3`. */
  place?: string;
}

export function startFailureOf(error: unknown): StartFailure {
  const kind = kindOf(error);
  const frames = kind === 'failed' ? userFramesOf(error) : [];
  return { kind, reason: messageOf(error), frames, isAddressBusy: isAddressBusy(error) };
}

/** Where a component's file names the format or the file that its start could not find. */
export function placeOfMissing(
  error: unknown,
  { file, config }: Binding,
  formatKeys: readonly string[] = [],
): string | undefined {
  const isMissing = (key: string, value: string) =>
    error instanceof MissingService
      ? formatKeys.includes(key) && error.service === `format.${value.toLowerCase()}`
      : value === missingPathOf(error);
  const key = Object.keys(config).find((name) => typeof config[name] === 'string' && isMissing(name, config[name]));
  const named = file.entries.findLast((entry) => entry.key.toLowerCase() === key?.toLowerCase());
  return named && `${file.label}:${named.line}`;
}

function missingPathOf(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  return codeOf(error) === 'ENOENT' ? (error as NodeJS.ErrnoException).path : missingPathOf(error.cause);
}

export function dependsOnOthers(failure: StartFailure | undefined): boolean {
  return failure?.kind === 'waiting' || failure?.kind === 'conflict' || failure?.kind === 'passing';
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
  return error instanceof Error && (/^EADDR(INUSE|NOTAVAIL)$/.test(codeOf(error) ?? '') || isAddressBusy(error.cause));
}
