import { oneAtATime } from '../../common/promises.js';

/** Changes to etc/ and deploy/ wait for one another, so that undoing a refused one never undoes another operator's. */
export const inTurn = oneAtATime();
