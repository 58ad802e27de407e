import type { Batch, BatchCall, Context, TlsSettings } from 'keelson';

/** A queue on an ActiveMQ broker, which is reached over STOMP. */
export interface BrokerQueue {
  /** `tcp://host:port` or `stomp://`; `ssl://` or `stomp+ssl://` for TLS; `failover:(url,url)` for several brokers. */
  url: string;
  queue: string;
  username?: string;
  password?: string;
  /** The component's `tlsKeys.client` settings. */
  tls?: TlsSettings;
}

export interface Producer {
  /**
   * Resolves when the broker has stored every record, each as a persistent JSON message. Calls may overlap, and keep
   * their order. While the broker is away it throws `Retry`, so call it from a route. A record that is too large
   * goes to `call.reject`.
   */
  send(this: void, batch: Batch, call: BatchCall): Promise<void>;
  /** How many calls of `send` should overlap: the `window` for the route that makes them. */
  readonly window: number;
}

/**
 * The service `activemq`. Call its methods during `start`, with the component's own context. They throw if the
 * settings are wrong, and never wait for the broker. Connections outlive reloads, are made again when they break, close
 * with the component, and report an outage through `ctx.problem`.
 */
export interface ActiveMq {
  producer(ctx: Context, queue: BrokerQueue): Promise<Producer>;
  /**
   * From the switch to this version on, hands the queue's records to `deliver`, in order and without waiting for
   * earlier calls. The broker forgets a message once `deliver` has resolved for it and for all before it; otherwise it
   * sends it again. A message that is not JSON becomes a dead letter.
   */
  consume(ctx: Context, queue: BrokerQueue, deliver: (batch: Batch) => Promise<void>): Promise<void>;
}
