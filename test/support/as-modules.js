// Mocha loads test files with `require`. Compiled to CommonJS, they would get a second copy of the product beside the
// one that its own `import()` calls load, and `instanceof Batch` would fail. Mocha awaits what `require` returns.
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

createRequire(import.meta.url).extensions['.ts'] = (module, path) => {
  module.exports = import(pathToFileURL(path).href);
};
