import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { z } from 'zod';
import { bindConfig } from '#runtime/config/bind.js';
import { parseConfigFile } from '#runtime/config/config-file.js';
import { ConfigError, formatDiagnostic } from '#runtime/config/diagnostic.js';

export const SEEDED = { seed: 20270102, numRuns: 500 };

export function bind(shape, text, env = {}) {
  const schema = shape instanceof z.ZodObject ? shape : z.object(shape);
  const { config, warnings } = bindConfig(parseConfigFile('x.cfg', text), schema, { home: '/home/k', env });
  return { config, warnings: warnings.map(formatDiagnostic) };
}

/** The lines of the ConfigError that binding throws. */
export function refusal(shape, text, env = {}) {
  try {
    bind(shape, text, env);
  } catch (error) {
    if (error instanceof ConfigError) return error.message.split('\n');
    throw error;
  }
  return expect.fail('the file was accepted');
}

export function pairs(text) {
  return parseConfigFile('x.cfg', text).entries.map(({ key, value }) => [key, value]);
}

/** Gives each test of the calling suite an empty folder, and returns a function that makes paths in it. */
export function useFolder() {
  let folder;
  beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'keelson-config-'))));
  afterEach(() => rmSync(folder, { recursive: true, force: true }));
  return (...names) => join(folder, ...names);
}
