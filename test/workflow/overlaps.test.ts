import { symlinkSync } from 'node:fs';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { COLLECTION, FORWARDING, QUICK, csv, realWorkflow } from './support.ts';

const OTHER = 'etc/workflow.collection-also.cfg';
const SAME = 'collects the same files';
const OWN = 'would collect its own output';
const SERVER = { agent: 'sftp', host: '127.0.0.1', user: 'u', password: 'not used' };

describe('keelson check on workflows that overlap', () => {
  const CASES: Record<string, [refusal: string, calls: object, forwarding: object, other?: object, more?: object]> = {
    'two on one directory': [SAME, {}, {}, { directory: './in/' }],
    'two, of which one comes through a link': [SAME, {}, {}, { directory: 'link' }],
    'two with the same pattern': [SAME, { filename: 'a.*' }, {}, { filename: 'a.*', after: 'ignore' }],
    'one in a subfolder of another': [SAME, { subfolders: true }, {}, { directory: 'in/deep' }],
    'two on one server': [SAME, SERVER, {}, { ...SERVER, port: 22 }],
    'output into the directory': [OWN, {}, { directory: 'in' }],
    'output into a subfolder': [OWN, { subfolders: true }, { directory: '.', filename: 'in/{date:yyyy}/{seq}' }],
    'output that matches the pattern': [OWN, { filename: '.*[.]json' }, { directory: 'link' }],
    'an undecodable rest that comes back': [
      OWN,
      { 'on.decoding.error': 'raw', 'raw.to': 'back' },
      {},
      undefined,
      { 'etc/workflow.forwarding-back.cfg': { directory: 'in', encoder: 'raw' } },
    ],
    'output that comes back through the agent': [
      OWN,
      { to: 'eventloggingagent' },
      { directory: 'in' },
      undefined,
      { 'etc/org.talend.eventlogging.agent.cfg': { 'agent.sender.destination.default': 'out' } },
    ],
    'output that comes back through another workflow': [
      OWN,
      {},
      {},
      { directory: 'out', to: 'back' },
      { 'etc/workflow.forwarding-back.cfg': { directory: 'in' } },
    ],
    'two with a pattern each': ['', { filename: '.*[.]csv' }, {}, { filename: '.*[.]txt' }],
    'one that collects what another has done': ['', { subfolders: true }, {}, { directory: 'in/done' }],
    'one directory name on two machines': [
      '',
      SERVER,
      { directory: 'in' },
      { to: 'back' },
      { 'etc/workflow.forwarding-back.cfg': { directory: 'back' } },
    ],
    'output that the pattern leaves out': ['', { filename: '.*[.]csv' }, { directory: 'in' }],
    'output into a subfolder that is not entered': ['', {}, { directory: 'in/out' }],
  };
  for (const [what, [refusal, calls, forwarding, other, more]] of Object.entries(CASES)) {
    it(`${refusal ? 'refuses' : 'passes'} ${what}`, async () => {
      const home = makeHome({
        'in/.keep': '',
        [COLLECTION]: { ...QUICK, ...calls },
        [FORWARDING]: { directory: 'out', ...forwarding },
        ...(other && { [OTHER]: { ...QUICK, ...other } }),
        ...more,
      });
      symlinkSync('in', home.path('link'));
      const { code, stdout } = await keelson(home, 'check');
      expect(stdout).to.include(refusal || '0 errors');
      expect(code).to.equal(refusal ? 1 : 0);
    });
  }
});

describe('workflows that overlap', () => {
  it('refuses the second on a directory, also after a restart, until the first has gone', async () => {
    const scene = await realWorkflow({ after: 'ignore' }, { 'in/a.csv': csv(1) });
    await scene.delivers([1]);
    scene.home.write(OTHER, { ...QUICK, after: 'ignore', order: 'size' });
    await scene.diagnosed(`${COLLECTION} ${SAME}`);
    await scene.running.stop();
    await scene.start();
    await scene.diagnosed(`${COLLECTION} ${SAME}`);
    scene.home.write('in/b.csv', csv(2));
    await scene.delivers([1, 2]);
    scene.home.remove(COLLECTION);
    await until(async () => (await scene.running.rows('workflow:list')).some(({ name }) => name === 'also'));
    scene.home.write('in/c.csv', csv(3));
    await scene.delivers([1, 2, 3]);
  });

  it('refuses an edit that would send the output back, and runs on as before', async () => {
    const scene = await realWorkflow({});
    scene.home.write(FORWARDING, { directory: 'in', encoder: 'csv' });
    await scene.diagnosed(OWN);
    scene.home.write('in/a.csv', csv(1));
    await scene.delivers([1]);
    expect(scene.files('in')).to.deep.equal(['done/a.csv']);
  });

  it('leaves a file alone that the patterns of two match, and collects the others', async () => {
    const scene = await realWorkflow({ filename: '.*[.]csv' }, { [OTHER]: { ...QUICK, filename: 'a.*' } });
    scene.home.write('in/a.csv', csv(1));
    scene.home.write('in/b.csv', csv(2));
    await scene.diagnosed(`a.csv is left alone, because the filename of ${OTHER} matches it too`);
    await scene.delivers([2]);
    expect(scene.files('in')).to.deep.equal(['a.csv', 'done/b.csv']);
  });

  it('leaves a file alone whose output would match the pattern', async () => {
    const forwarding = { directory: 'in', encoder: 'csv', filename: '{stem}.out' };
    const scene = await realWorkflow({ filename: 'calls.*' }, { [FORWARDING]: forwarding });
    scene.home.write('in/calls.csv', csv(1));
    await scene.diagnosed('makes of it would be collected again');
    expect(scene.files('in')).to.deep.equal(['calls.csv']);
  });
});
