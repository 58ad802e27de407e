// What Linux says of a process.
import { readFileSync, readdirSync } from 'node:fs';

function statusOf(pid, name) {
  try {
    return Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0);
  } catch {
    return 0;
  }
}

/** Both are 0 once it has ended. */
export function residentMegabytes(pid) {
  return { now: statusOf(pid, 'VmRSS') >> 10, peak: statusOf(pid, 'VmHWM') >> 10 };
}

export function handlesOf(pid) {
  return { descriptors: readdirSync(`/proc/${pid}/fd`).length, threads: statusOf(pid, 'Threads') };
}
