import { hash } from 'node:crypto';
import type { Context } from 'keelson';

/** A short digest that is safe to store, whatever the text holds. */
export function digestOf(text: string | Uint8Array): string {
  return hash('sha256', text, 'base64url').slice(0, 22);
}

/** Changes with the settings of a format, and so tells whether a half-read or half-written file can be carried on. */
export function formatDigest(ctx: Context<Record<string, unknown>>, name: string): string {
  const format = ctx.format(name);
  const values = Object.keys(format.schema?.shape ?? {}).map((key) => ctx.config[key]);
  return digestOf(JSON.stringify([format.name, ctx.config.compression ?? 'none', values]));
}
