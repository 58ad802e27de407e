// `keelson/net`: listeners, TLS and HTTP.
export { bindError, formatAddress, isLoopback } from '../net/addresses.js';
export type { HttpClient, HttpReply, HttpRequest, HttpTarget } from '../net/http-client.js';
export { HttpServer } from '../net/http-server.js';
export type { Posting } from '../net/http-writer.js';
export { fingerprint, untilStopped } from '../net/peer.js';
export { LISTENER_KEY, LISTEN_BACKLOG } from '../net/server-port.js';
export { explainConnectionError, servernameFor, usesTls, type TlsContext } from '../net/tls.js';
