import type { Home } from '../container/home.js';
import type { Arguments, Syntax } from '../shell/syntax.js';

export interface Verb extends Syntax {
  /** Words that look like options are its arguments too. */
  takesAnyWords?: boolean;
  /** Resolves with the exit code. */
  run(home: Home, given: Arguments): Promise<number>;
}

/** Each loads its own code when it is called, so that the quick ones stay quick. */
export const VERBS: readonly Verb[] = [
  {
    name: 'init',
    description: 'Makes a home: writes types for editors, and the shipped etc/ and deploy/ if etc/ is empty.',
    run: async (home) => (await import('./init.js')).init(home),
  },
  {
    name: 'run',
    description: 'Runs the container in the foreground, with the shell if on a terminal.',
    options: [
      { usage: '--no-shell', description: 'Prints the log instead of opening the shell.' },
      {
        usage: '--log <format>',
        description: 'Prints only the log, as text or json, for a collector: no shell, and no link to the console.',
      },
    ],
    run: async (home, { options }) => (await import('./run.js')).run(home, options),
  },
  {
    name: 'start',
    description: 'Starts the container in the background, and waits until it runs.',
    run: async (home) => (await import('./control.js')).start(home),
  },
  {
    name: 'stop',
    description: 'Stops the container cleanly, and waits until it has ended.',
    run: async (home) => (await import('./control.js')).stop(home),
  },
  {
    name: 'status',
    description: 'Tells whether the container runs. Exits with 0 once its first deployment pass is over.',
    run: async (home) => (await import('./control.js')).status(home),
  },
  {
    name: 'client',
    description: 'Opens the shell of the running container, or runs one line in it.',
    arguments: [{ usage: '[line...]', description: 'Without it and without a terminal, lines are read from stdin.' }],
    takesAnyWords: true,
    run: async (home, { args }) => (await import('./client.js')).client(home, args),
  },
  {
    name: 'backup',
    description: 'Writes etc/, deploy/ and data/ as of one moment to an archive, also while the container runs.',
    arguments: [{ usage: '<file>', description: 'A new file, such as backup.tar.gz.' }],
    run: async (home, { args }) => (await import('./backup/backup.js')).backup(home, args[0]),
  },
  {
    name: 'restore',
    description: 'Makes a home from a backup. It refuses a home that has data.',
    arguments: [{ usage: '<file>', description: 'An archive from keelson backup.' }],
    run: async (home, { args }) => (await import('./backup/restore.js')).restore(home, args[0]),
  },
  {
    name: 'check',
    description: 'Validates etc/ and deploy/ without running them, and prints the path of each input.',
    run: async (home) => (await import('./trial/check.js')).check(home),
  },
  {
    name: 'try',
    description: 'Takes a file through an input and its via routes, or through a step, and prints JSON lines.',
    arguments: [
      { usage: '<cfg>', description: 'The cfg file of an input or a step: a path, or its name in etc/.' },
      { usage: '<file>', description: 'The file to read, or - for standard input.' },
    ],
    options: [
      { usage: '--name <name>', description: 'The file name that standard input counts as, such as in.json or in.gz.' },
      { usage: '--expect <file>', description: 'Compares with these JSON records instead, and fails on a difference.' },
      { usage: '--ignore <fields>', description: 'Fields that --expect leaves out, separated by commas.' },
    ],
    run: async (home, given) => (await import('./trial/try.js')).tryInput(home, given),
  },
];
