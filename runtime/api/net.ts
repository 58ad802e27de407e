// `keelson/net`: listeners, TLS and HTTP.
export { LISTENER_KEY } from '../container/keeper.js';
export { bindError, formatAddress, isLoopback } from '../net/addresses.js';
export type { HttpClient, HttpReply, HttpRequest, HttpTarget } from '../net/http-client.js';
export { HttpServer, type HttpProtocol } from '../net/http-server.js';
export type { Posting } from '../net/http-writer.js';
export { fingerprint, untilStopped } from '../net/peer.js';
export { ARRIVAL_OVERHEAD, ProtocolError, plainAddress } from '../net/streams/connection.js';
export type { Connection, StreamArrival, StreamProtocol } from '../net/streams/connection.js';
export { HeldBytes, HoldingRoom } from '../net/streams/held-bytes.js';
export { listenForStreams, type StreamListener, type StreamOptions } from '../net/streams/listener.js';
export { untilQuiet } from '../net/streams/quiet.js';
export { explainConnectionError, servernameFor, usesTls, type TlsContext } from '../net/tls.js';
