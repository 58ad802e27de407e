#!/usr/bin/env node
await import('../dist/linked/runtime/cli/main.js');
