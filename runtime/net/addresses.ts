import { BlockList, isIP, isIPv6 } from 'node:net';
import { messageOf } from '../common/errors.js';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** Whether only this machine can reach that host. */
export function isLoopback(host: string): boolean {
  return isIP(host) ? LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4') : /(^|\.)localhost\.?$/i.test(host);
}

/** A host and a port as people write them, with brackets round an IPv6 address. */
export function formatAddress(host: string, port: number): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Words a failure to bind, over TCP or UDP. The system's `code` stays. */
export function bindError(error: unknown, host: string, port: number): Error {
  const reasons: Record<string, string> = {
    EADDRINUSE: 'the port is already in use',
    EACCES: 'permission denied; a port below 1024 needs root or CAP_NET_BIND_SERVICE',
    EADDRNOTAVAIL: 'this machine has no such address',
    ENOTFOUND: 'that host name is unknown',
  };
  const { code = '' } = error as NodeJS.ErrnoException;
  const reason = reasons[code] ?? messageOf(error);
  return Object.assign(new Error(`cannot listen on ${formatAddress(host, port)}: ${reason}`), { code });
}
