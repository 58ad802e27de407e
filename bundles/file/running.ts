import type { Command } from 'keelson';
import type { Follower } from 'keelson/files';

/** The inputs that run now. During a reload two versions share a follower. */
export const running = new Set<{ name: string; follower: Follower }>();

export const listCommand: Command = {
  name: 'file:list',
  description: 'Lists the files that are followed, and how many of their bytes are safe',
  lists: true,
  showsSettings: true,
  run({ table }) {
    const inputs = new Map([...running].map(({ name, follower }) => [follower, name]));
    const rows = [...inputs].flatMap(([follower, input]) => follower.status().map((file) => ({ input, ...file })));
    table(rows, {
      Input: (row) => row.input,
      File: (row) => row.path,
      'Followed as': (row) => (row.name === row.path ? '' : row.name),
      Size: (row) => row.size,
      Done: (row) => row.done,
    });
  },
};
