import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { expect } from 'chai';
import { z } from 'zod';
import { consoleHome } from '../console/support.ts';
import { call, fakeServer } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { mountVolume } from '../support/mounted.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { bind, refusal, useFolder } from './support.ts';

describe('${file:PATH}', () => {
  const path = useFolder();
  const shape = { value: z.string() };
  const naming = (content) => {
    writeFileSync(path('secret'), content);
    return `value = \${file:${path('secret')}}`;
  };

  it('gives the text as it is, without a BOM and the last line ends', () => {
    for (const saved of ['pa ss', 'pa ss\n', 'pa ss\r\n', '\uFEFFpa ss\r\n\r\n'])
      expect(bind(shape, naming(saved)).config.value).to.equal('pa ss');
    expect(bind(shape, naming(' "a" #\\t ${b}\nc \n')).config.value).to.equal(' "a" #\\t ${b}\nc ');
    expect(bind({ value: z.number() }, naming('12\n')).config.value).to.equal(12);
    expect(bind(shape, naming('x'.repeat(65_536))).config.value).to.have.length(65_536);
  });

  it('takes a default for a file that is missing or empty, and a path from other placeholders', () => {
    naming('\n');
    for (const name of ['secret', 'missing'])
      expect(bind(shape, `value = \${file:\${env:DIR}/${name}:-none}`, { DIR: path() }).config.value).to.equal('none');
  });

  it('names the line, the file and the cause', () => {
    const causeOf = (text) => refusal(shape, text)[0].replace(/^etc\/x\.cfg:1: value = \S+ /, '');
    const file = `the file ${path('secret')}`;
    expect(causeOf(naming('\n'))).to.equal(`${file} is empty`);
    expect(causeOf(naming('x'.repeat(65_537)))).to.include(`${file} is larger than 64 KiB`);
    expect(causeOf(naming(Buffer.from('pass', 'utf16le')))).to.include(`${file} is not UTF-8`);
    expect(causeOf(naming(Buffer.from('päss', 'latin1')))).to.include(`${file} is not UTF-8`);
    expect(causeOf('value = ${file:none}')).to.equal('the file /home/k/none does not exist');
    expect(causeOf('value = ${file:}')).to.include('a path must follow');
    execFileSync('mkfifo', [path('pipe')]);
    for (const other of [path(), path('pipe')])
      expect(causeOf(`value = \${file:${other}}`)).to.equal(`the file ${other} is not a regular file`);
    const many = Array.from({ length: 65 }, (_, index) => `\${file:${path(String(index))}:-}`).join('');
    expect(refusal(shape, `value = ${many}`)[0]).to.include('at most 64 files');
  });

  it("is in no schema's message, whole or in part", () => {
    const picky = z.string().superRefine((text, ctx) => ctx.addIssue(`${text} ends in ${text.split(' ')[1]}`));
    expect(refusal({ value: picky }, naming('open sesame'))[0]).to.match(/: \*{8} ends in \*{8}$/);
  });
});

describe('a running container with secrets in files', () => {
  async function posting(secret) {
    const [port, seen] = [await freePort(), []];
    const peer = await fakeServer((request) => (seen.push(request.headers.authorization), [200]));
    const home = makeHome({
      'etc/http.input-in.cfg': { port, to: 'out' },
      'etc/http.output-out.cfg': { url: peer.url, 'header.Authorization': `Bearer \${file:${secret}}` },
    });
    const sends = (token) =>
      until(async () => {
        await call(`http://127.0.0.1:${port}/`, { body: { msg: 'hello' } });
        return seen.at(-1) === `Bearer ${token}`;
      }, token);
    return { home, sends };
  }

  it('follows a Kubernetes volume, and keeps the last value while the file is gone', async () => {
    const { home, sends } = await posting('secrets/token');
    mountVolume(home.path('secrets'), { token: 'first-token\n' });
    const running = await runKeelson(home);
    await sends('first-token');
    mountVolume(home.path('secrets'), { token: 'second-token\n' });
    await sends('second-token');
    mountVolume(home.path('secrets'), {});
    await until(() =>
      /change refused: etc\/http.output-out.cfg:2: .*secrets\/token does not exist/.test(running.output()),
    );
    await sends('second-token');
    mountVolume(home.path('secrets'), { token: 'third-token' });
    await sends('third-token');
  });

  it('starts once a missing file appears, and follows a dot file that is written in place', async () => {
    const { home, sends } = await posting('later/.token');
    expect(await keelson(home, 'check')).to.include({ code: 1 });
    await runKeelson(home);
    home.write('later/.token', 'first-token');
    await sends('first-token');
    writeFileSync(home.path('later/.token'), 'second-token');
    await sends('second-token');
  });

  it('follows a file that has replaced an equal value', async () => {
    const { home, sends } = await posting('token');
    home.write('token', 'first-token');
    home.write('other', 'first-token');
    const running = await runKeelson(home);
    await running.client("config:property-set -p http.output-out header.Authorization 'Bearer ${file:other}'");
    home.write('other', 'second-token');
    await sends('second-token');
  });

  it('shows the value nowhere, whatever key it is in', async () => {
    const [port, metricsPort, dead] = [await freePort(), await freePort(), await freePort()];
    const { home, api } = await consoleHome({
      'secrets/url': `http://127.0.0.1:${dead}/hooks/hush1?x=hush2\n`,
      'secrets/host': '127.0.0.77\n',
      'secrets/word': 'hush3\n',
      'secrets/broken': 'a = (hush5 hush6 ~ /[hush7/\n',
      'secrets/path': 'hush8.log\n',
      'hush8.log': 'one\n',
      'etc/metrics.cfg': { port: metricsPort },
      'etc/http.input-in.cfg': { port, to: 'hook, central' },
      'etc/http.input-bad.cfg': { port: '${file:secrets/word}' },
      'etc/file.tail-app.cfg': { path: '${file:secrets/path}', to: 'hook' },
      'etc/http.output-hook.cfg': { url: '${file:secrets/url}', when: 'not ${file:secrets/word}' },
      'etc/syslog.output-central.cfg': { host: '${file:secrets/host}', port: dead },
      'etc/route.filter-bad.cfg': { keep: '${file:secrets/broken}' },
    });
    const running = await runKeelson(home);
    await call(`http://127.0.0.1:${port}/`, { body: { msg: 'hello' } });
    await until(() => running.output().includes('The events are held') && running.output().includes('cannot send to'));

    const listings = [
      'config:list',
      'bundle:diag',
      'route:list',
      'queue:list',
      'syslog:status',
      'file:list',
      'log:display',
    ];
    const shown = {
      shell: await running.client(listings.flatMap((line) => [line, `${line} --json`]).join('; ')),
      check: (await keelson(home, 'check')).stdout,
      overview: (await api('overview')).text,
      bundles: (await api('bundles')).text,
      metrics: (await call(`http://127.0.0.1:${metricsPort}/metrics`)).text,
      probe: (await call(`http://127.0.0.1:${metricsPort}/health/ready`)).text,
      log: running.output(),
    };
    expect(shown.shell).to.include('host = ${file:secrets/host}');
    const leaks = Object.entries(shown).flatMap(([where, text]) =>
      (text.match(/.{0,60}(hush\d|127\.0\.0\.77)/g) ?? []).map((line) => `${where}: ${line}`),
    );
    expect(leaks).to.deep.equal([]);
  });
});
