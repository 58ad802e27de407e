import type { Batch, Context, HttpError, HttpExchange, HttpSettings, InputContext, Intake } from 'keelson';

export interface EndpointCall {
  exchange: HttpExchange;
  /** Unpacked, and within the input's `body.max`. */
  body: Buffer;
  /** The input's `keep.raw`. */
  keepRaw: boolean;
  /** Sends records on as the input's own. It resolves when they are safe. */
  submit(this: void, batches: readonly Batch[]): Promise<unknown>;
}

export interface Endpoint {
  /** Answers a POST that has passed the input's guards and login, or throws an `HttpError`. */
  (call: EndpointCall): Promise<void>;
  /** The largest body, unless the input sets `body.max`. */
  maxBytes?: number;
  /**
   * For clients that soon give up and repeat a request. Waiting this long for room, or for `submit`, gives a 503, and
   * `submit` adds nothing for a repeat whose records it has already taken.
   */
  patienceMs?: number;
  /** For a protocol with its own form of error: answers any refusal at this path, also of the login or the body. */
  refuse?(this: void, exchange: HttpExchange, error: HttpError): void | Promise<void>;
}

/** The keys of an input that serves endpoints. */
export type EndpointSettings = HttpSettings & {
  'body.max'?: number | undefined;
  'user.*': Record<string, { password: string }>;
};

/** The service `http.endpoints`: further paths, such as `/v1/logs`, on every HTTP input. */
export interface HttpEndpoints {
  /** Call it during `start`. The path is served until that version stops. */
  add(ctx: Context, path: string, endpoint: Endpoint): void;
  find(path: string): Endpoint | undefined;
  /** The `open` of an input that gives every request on a port of its own, over HTTP/2, to one endpoint. */
  openHttp2(ctx: InputContext<EndpointSettings>, endpoint: Endpoint): Promise<AsyncIterable<Intake>>;
}
