import { getDefaultAutoSelectFamilyAttemptTimeout, setDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';

/**
 * Enough for a slow link and one lost packet, and leaves a second address its turn within a time-out of 5 s.
 * @limit Delivery | Connecting to a host with several addresses | {time} for each but the last | The next address is
 *   tried.
 */
const ADDRESS_MS = 2000;

/**
 * Where a host has several addresses, Node gives up each but the last after 250 ms, so a distant server is never
 * reached. This sets the time for every client of the calling thread, a library's or a user's too.
 */
export function allowSlowConnects(): void {
  setDefaultAutoSelectFamilyAttemptTimeout(Math.max(getDefaultAutoSelectFamilyAttemptTimeout(), ADDRESS_MS));
}
