#!/usr/bin/env node
require('../dist/linked/runtime/cli/main.js');
