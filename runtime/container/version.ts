import { createRequire } from 'node:module';

export const { version: VERSION } = createRequire(import.meta.url)('keelson/package.json') as { version: string };
