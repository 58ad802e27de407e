import type { Connection } from 'keelson/net';
import type { LumberjackReader } from '../lumberjack/reader.js';
import type { RelpReader } from '../relp/reader.js';
import type { Framer } from './framer.js';

/** A connection keeps the reader of the protocol that the port spoke when it was accepted. */
export interface Session {
  framer?: Framer;
  lumberjack?: LumberjackReader;
  relp?: RelpReader;
}

export type SyslogConnection = Connection<Session>;
