import type { Command } from 'keelson';
import type { Link } from './link.js';
import type { Pool } from './pool.js';

/** The outputs that are running. */
export const pools = new Set<Pool>();

function statusOf({ name: output, repeats }: Pool, { target, state, reason, queued, latencyMs, tail }: Link) {
  const { sent, repeated, acknowledged, doubted, dropped, plainBytes, wireBytes } = target.counters;
  const unread = state === 'stalled' ? tail.records : 0;
  const rounded = (value: number) => Math.round(value * 100) / 100;
  return {
    output,
    destination: target.address,
    proto: target.proto,
    group: target.group,
    state,
    // With the repeats.
    sent: sent.value,
    repeated: repeated.value,
    acknowledged: acknowledged.value - doubted.value - unread,
    inDoubt: repeats.count(target.address) + unread,
    dropped: dropped.value,
    // Records that are sent and not yet delivered.
    queueDepth: queued,
    // Bytes before compression for each one after.
    compressionRatio: wireBytes.value === 0 ? 1 : rounded(plainBytes.value / wireBytes.value),
    latencyMs: latencyMs === undefined ? null : rounded(latencyMs),
    reason,
  };
}

export const statusCommand: Command = {
  name: 'syslog:status',
  description: 'Shows each destination of the syslog outputs',
  arguments: [
    { usage: '[output]', description: 'Only this output', complete: () => [...pools].map(({ name }) => name) },
  ],
  lists: true,
  showsSettings: true,
  run({ args: [only], table }) {
    const chosen = [...pools].filter(({ name }) => only === undefined || name === only);
    if (only !== undefined && chosen.length === 0) throw new Error(`no syslog output named ${only} is running`);
    const rows = chosen
      .sort((a, b) => a.name.localeCompare(b.name))
      .flatMap((pool) => pool.links.map((link) => statusOf(pool, link)));
    table(rows, {
      Output: (row) => row.output,
      Destination: (row) => `${row.proto}://${row.destination}`,
      Group: (row) => row.group,
      State: (row) => (row.reason ? `${row.state}: ${row.reason}` : row.state),
      Sent: (row) => row.sent,
      Repeated: (row) => row.repeated,
      Acknowledged: (row) => row.acknowledged,
      'In doubt': (row) => row.inDoubt,
      Dropped: (row) => row.dropped,
      Queue: (row) => row.queueDepth,
      Compression: (row) => row.compressionRatio,
      'Latency ms': (row) => row.latencyMs ?? undefined,
    });
  },
};
