// What the watchdog's two threads share: places in an array, and the name under which the main one is asked.
export const [CLOCK, HEARTBEAT, ANSWER] = [0, 1, 2];
export const INTERRUPT = 1;
export const HOOK = 'keelson.watchdog';
export const TICK_MS = 100;
