import type { Access, Database, Target } from './database.js';

/** Connects when it is first needed, and again once the connection is lost. */
export class Connection {
  private attempt: Promise<Database> | undefined;

  constructor(
    private readonly target: Target,
    private readonly access: Access,
  ) {}

  /** A snapshot is never opened again: it would be another one. */
  async open(): Promise<Database> {
    const attempt = (this.attempt ??= this.connect());
    const forget = () => this.attempt === attempt && (this.attempt = undefined);
    const database = await attempt.catch((error: unknown) => {
      forget();
      throw error;
    });
    if (!database.isBroken || this.access === 'snapshot') return database;
    forget();
    return this.open();
  }

  async close(): Promise<void> {
    await this.attempt?.then((database) => database.close()).catch(() => {});
  }

  private async connect(): Promise<Database> {
    const { target, access } = this;
    if (target.kind === 'sqlite') return (await import('./sqlite.js')).openSqlite(target, access);
    return (await import('./postgres.js')).openPostgres(target, access);
  }
}
