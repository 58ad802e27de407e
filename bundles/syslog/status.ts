import type { Command } from 'keelson';
import type { Link } from './link.js';
import type { Pool } from './pool.js';

/** The outputs that are running. */
export const pools = new Set<Pool>();

function statusOf(output: string, { target, state, reason, queued, latencyMs }: Link) {
  const { sent, acknowledged, dropped, plainBytes, wireBytes } = target.counters;
  const rounded = (value: number) => Math.round(value * 100) / 100;
  return {
    output,
    destination: target.address,
    proto: target.proto,
    group: target.group,
    state,
    sent: sent.value,
    acknowledged: acknowledged.value,
    dropped: dropped.value,
    queueDepth: queued,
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
  run({ args: [only], table }) {
    const chosen = [...pools].filter(({ name }) => only === undefined || name === only);
    if (only !== undefined && chosen.length === 0) throw new Error(`no syslog output named ${only} is running`);
    const rows = chosen
      .sort((a, b) => a.name.localeCompare(b.name))
      .flatMap(({ name, links }) => links.map((link) => statusOf(name, link)));
    table(rows, {
      Output: (row) => row.output,
      Destination: (row) => `${row.proto}://${row.destination}`,
      Group: (row) => row.group,
      State: (row) => (row.reason ? `${row.state}: ${row.reason}` : row.state),
      Sent: (row) => row.sent,
      Acknowledged: (row) => row.acknowledged,
      Dropped: (row) => row.dropped,
      Queue: (row) => row.queueDepth,
      Compression: (row) => row.compressionRatio,
      'Latency ms': (row) => row.latencyMs ?? undefined,
    });
  },
};
