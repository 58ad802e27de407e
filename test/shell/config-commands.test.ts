import { existsSync, readFileSync } from 'node:fs';
import { expect } from 'chai';
import { PARTS, openShell } from './support.ts';

const FILE = 'etc/probe.output-one.cfg';
const TEXT = '# How many\r\nSIZE = 2\r\n\r\npin = 7-4-1-8\r\nurl = amqp://me:hunter22@${env:HOST:-broker}/\r\n';

async function openOne() {
  const shell = await openShell({ 'deploy/parts.ts': PARTS, [FILE]: TEXT });
  return { ...shell, text: (name = FILE) => readFileSync(shell.home.path(name), 'utf8') };
}

describe('the config: commands', () => {
  it('change one key at once, and no other byte', async () => {
    const { run, text, log } = await openOne();
    await run('config:property-set -p probe.output~one size 3');
    expect(text()).to.equal(TEXT.replace('SIZE = 2', 'SIZE = 3'));
    expect(log()).to.include('probe.output-one updated');
    expect(await run('config:property-get -p probe.output-one size')).to.equal('3\n');
    await run('config:property-delete -p probe.output-one size');
    expect(await run('config:property-get -p probe.output-one size')).to.equal('1\n');
    expect(await run('config:property-set -p probe.output-one colour red')).to.include('unknown key "colour"');
    expect(await run('config:property-set -p lines.input-a to oen')).to.include(
      'route oen is not deployed; did you mean one?',
    );
  });

  it('leave the file as it was when the schema or the component refuses', async () => {
    const { errorOf, text, diagnostics, home } = await openOne();
    const set = (words) => errorOf(`config:property-set -p ${words}`);
    expect(await set('probe.output-one size 11'))
      .to.include('was not changed')
      .and.include('at most 10');
    expect(await set('probe.output-one sise 1')).to.include('did you mean "size"?');
    expect(await set('probe.output-one mode unstartable')).to.include('this mode cannot start');
    expect(await set('probe.output-two mode unstartable')).to.include('this mode cannot start');
    expect(await set('probe.outptu-two size 1')).to.include('did you mean probe.output-two.cfg?');
    expect(await set('probe.output size 1')).to.include('did you mean probe.output-NAME.cfg?');
    expect(await set('../outside size 1')).to.include('cannot be a PID');
    expect(text()).to.equal(TEXT);
    expect(existsSync(home.path('etc/probe.output-two.cfg'))).to.equal(false);
    expect(diagnostics()).to.equal('');
  });

  it('gather changes in a draft, which makes a new file or is dropped', async () => {
    const { run, errorOf, text, route } = await openOne();
    expect(await errorOf('config:property-set size 1')).to.include('no configuration is being edited');
    await run('config:edit probe.output-one; config:property-set size 9; config:cancel');
    expect(text()).to.equal(TEXT);

    await run('config:edit --factory --alias two probe.output; property-set size 11; property-set url "a b"');
    expect(await errorOf('config:update')).to.include('at most 10');
    await run('property-set SIZE 4; property-append url c');
    expect(await run('property-list')).to.equal('   size = 4\n   url = a bc\n');
    await run('config:update');
    expect(text('etc/probe.output-two.cfg')).to.equal('size = 4\nurl = a bc\n');
    expect(route('two').state).to.equal('Started');
    await run('config:delete probe.output-two');
    expect(await run('config:exists probe.output-two')).to.equal('false\n');
    expect(route('two')).to.equal(undefined);
  });

  it("list in Karaf's shape", async () => {
    const { run, rows } = await openOne();
    expect((await run('config:list "(service.pid=probe.*)"')).split('\n').slice(1, 6)).to.deep.equal([
      'Pid:            probe.output-one',
      'FactoryPid:     probe.output',
      'BundleLocation: parts',
      'Properties:',
      '   SIZE = 2',
    ]);
    expect(await run('cl -s probe.output')).to.equal('probe.output-one\n');
    expect(await rows('config:list other')).to.deep.equal([]);
    expect((await rows('config:meta probe.output')).map(({ key }) => key)).to.include.members(['size', 'buffer']);
  });

  it('never show a secret, and keep lines with one out of the history', async () => {
    const { run, begin } = await openOne();
    const shown = await run(
      'config:list; config:list --json; property-list -p probe.output-one; property-get -p probe.output-one pin; ld',
    );
    expect(shown)
      .to.include('${env:HOST:-broker}')
      .and.not.match(/7-4-1-8|hunter22/);
    const isKept = async (line) => !(await begin(line).done).confidential;
    expect(await isKept('config:property-set -p probe.output-one size 5')).to.equal(true);
    expect(await isKept('config:property-set -p probe.output-one size 50')).to.equal(true);
    expect(await isKept('config:property-set -p probe.output-one pin 1')).to.equal(false);
    expect(await isKept('config:property-set -p probe.output-one url x://a:b@c')).to.equal(false);
    expect(await isKept('config:propety-set password abc')).to.equal(false);
    expect(await isKept('config:property-set pin 2')).to.equal(false);
    expect(await isKept('config:property-set -p probe.output-one pin 3 4')).to.equal(false);
    expect(await isKept('config:edit probe.output-one; property-set pin 5; property-set size 1')).to.equal(false);
  });
});
