// Loads the chunks of the linked command, beside which the build puts it. It hands V8 the bytecode of each chunk, which
// spares a start the compiling. Run as a program, it writes that bytecode for the Node that runs it.
'use strict';
const { existsSync, mkdirSync, readFileSync, readdirSync, renameSync, writeFileSync } = require('node:fs');
const path = require('node:path');
const { Script } = require('node:vm');

const CHUNKS = path.join(__dirname, 'chunks');
const BYTECODE = path.join(__dirname, 'bytecode', `${process.version}-${process.arch}`);
const loaded = new Map();

/** V8 ignores bytecode that was made under other flags, and compiles the source as usual. */
function compile(name, cachedData) {
  const filename = path.join(CHUNKS, name);
  const source = `(function (exports, require, module, __dirname, __filename) {${readFileSync(filename, 'utf8')}\n})`;
  return new Script(source, { filename, cachedData });
}

function load(id) {
  if (!id.startsWith('./')) return require(id);
  if (loaded.has(id)) return loaded.get(id).exports;
  const bytecode = path.join(BYTECODE, id);
  const chunk = { exports: {} };
  loaded.set(id, chunk);
  try {
    const run = compile(id, existsSync(bytecode) ? readFileSync(bytecode) : undefined).runInThisContext();
    run(chunk.exports, load, chunk, __dirname, __filename);
  } catch (error) {
    loaded.delete(id);
    throw error;
  }
  return chunk.exports;
}

function writeBytecode() {
  const { setFlagsFromString } = require('node:v8');
  mkdirSync(BYTECODE, { recursive: true });
  for (const name of readdirSync(CHUNKS)) {
    // Left to itself, V8 would compile each function only at its first call.
    setFlagsFromString('--no-lazy');
    const script = compile(name);
    setFlagsFromString('--lazy');
    const file = path.join(BYTECODE, name);
    // V8 does not check bytecode for damage, so a file is there either whole or not at all.
    writeFileSync(`${file}.part`, script.createCachedData(), { flush: true });
    renameSync(`${file}.part`, file);
  }
}

module.exports = load;
if (require.main === module) writeBytecode();
