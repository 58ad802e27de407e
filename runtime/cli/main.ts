import { Command as Parser } from 'commander';
import { allowSlowConnects } from '../common/connecting.js';
import { messageOf } from '../common/errors.js';
import { homeAt } from '../container/home.js';
import { VERSION } from '../container/version.js';
import { outputTo, printTo } from '../shell/output.js';
import { argumentsOf, parserFor } from '../shell/syntax.js';
import { exit, exitWhenFlushed } from './exit.js';
import { VERBS, type Verb } from './verbs.js';

const program = new Parser('keelson')
  .description('A log and event pipeline that is changed while it runs.')
  .option('--home <dir>', 'The folder that holds etc/, deploy/ and data/. Default: the current one.')
  .version(VERSION, '--version', 'Prints the version.')
  .helpOption('-h, --help', 'Shows this help.')
  .helpCommand('help [verb]', 'Shows the help of a verb.');

function add(verb: Verb): void {
  const parser = parserFor(verb)
    .configureHelp({ showGlobalOptions: true })
    .helpOption('-h, --help', 'Shows this help.');
  if (verb.takesAnyWords) parser.allowUnknownOption().helpOption(false);
  parser.action(async () => {
    if (verb.takesAnyWords && ['--help', '-h'].includes(parser.args[0])) parser.help();
    const home = homeAt(program.opts<{ home?: string }>().home ?? '.');
    process.exitCode = await verb.run(home, argumentsOf(parser));
  });
  program.addCommand(parser);
}

// A reader that has gone, such as `head`, ends a verb quietly. A container takes this listener off.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') process.stderr.write(`keelson: writing the output failed: ${error.message}\n`);
  exit(error.code === 'EPIPE' ? process.exitCode : 1);
});
process.stderr.on('error', () => {});

async function runVerb(): Promise<void> {
  allowSlowConnects();
  VERBS.forEach(add);
  // Loading the bundles takes longer than a whole `status`, so it happens only if one of them may be meant.
  const [name] = program.parseOptions(process.argv.slice(2)).operands;
  if (!VERBS.some((verb) => verb.name === name)) (await import('./bundle-verbs.js')).bundleVerbs().forEach(add);
  await program.parseAsync();
}

void runVerb()
  .catch((error: unknown) => {
    printTo(outputTo(process.stderr), `keelson: ${messageOf(error)}`, 'bad');
    process.exitCode = 1;
  })
  .then(() => exitWhenFlushed());
