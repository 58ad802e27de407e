import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Container } from '#runtime/container/container.js';

const home = mkdtempSync(join(tmpdir(), 'keelson-formats-'));
const container = await Container.open(home, { trial: true });
await container.start();
const admin = container.kernel.scope.resolve('keelson.container');

/** The shipped formats, as the services that any bundle gets from `ctx.format`. */
export const FORMATS = admin.services().flatMap(({ name }) => (name.startsWith('format.') ? admin.service(name) : []));

await container.stop();
rmSync(home, { recursive: true });

export const formatNamed = (name) => FORMATS.find((format) => format.name === name);
