// Every client here has dummy keys and a loopback endpoint. One Ceph serves the whole file.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { lines } from '../conformance/peers.ts';
import { inputConforms, outputConforms } from '../conformance/suite.ts';
import { examples } from '../docs/examples.ts';
import { tlsFiles } from '../support/certificates.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { COLLECTION, FORWARDING, QUICK, csv, jsonLines, range, workflow } from '../workflow/support.ts';
import { KEYS, STRANGER, proxyTo, startCeph } from './peers/ceph.ts';
import { query } from './peers/duckdb.ts';

const idsIn = (bytes) => jsonLines(String(bytes)).map(({ id }) => Number(id));
const zstd = (input, ...flags) => execFileSync('zstd', ['-c', ...flags], { input, maxBuffer: 2 ** 28 });
const refusal = (status, code) => ({ status, body: `<Error><Code>${code}</Code></Error>` });
const problemOf = (scene, name = 'out') => until(async () => (await scene.status(name)).problem, 'a problem');

function stepOf({ method, url }) {
  if (method === 'POST') return url.includes('uploadId=') ? 'completion' : 'beginning';
  return method === 'PUT' && url.includes('partNumber=') ? 'part' : method;
}

describe('S3, at the gateway of Ceph', () => {
  let ceph;
  let bucket;
  before(async function () {
    this.timeout(240_000);
    ceph = await startCeph();
  });
  after(() => ceph?.stop());
  beforeEach(async () => void (bucket = await ceph.newBucket()));

  const forwarding = (settings = {}, files = {}) =>
    workflow({ forwarding: { ...bucket.settings, 'close.udrs': 1, filename: '{seq:1}', ...settings }, files });
  const collection = (settings = {}) =>
    workflow({ collection: { ...bucket.settings, 'repeat.seconds': 0.1, ...settings } });

  describe('forwarding', () => {
    it('writes keys with any characters, compressed, and never overwrites', async () => {
      await bucket.put('out/a b+c/å%20&=?.json.zst', 'older');
      const scene = await forwarding({ filename: '{id}/å%20&=?.json.zst', compression: 'zstd' });
      await scene.send('a b+c', "../(it's)*");
      const keys = await bucket.holds(3);
      expect(keys).to.have.members([
        'out/a b+c/å%20&=?.json.zst',
        'out/a b+c/å%20&=?-1.json.zst',
        "out/_._(it's)*/å%20&=?.json.zst",
      ]);
      expect(String(await bucket.get('out/a b+c/å%20&=?.json.zst'))).to.equal('older');
      expect(String(zstd(await bucket.get('out/a b+c/å%20&=?-1.json.zst'), '-d'))).to.equal('{"id":"a b+c"}\n');
      expect(await bucket.uploads()).to.deep.equal([]);
    });

    it('runs the example of the manual', async () => {
      const home = makeHome({
        ...examples('s3', { 'workflow.forwarding-archive': { ...bucket.settings, 'close.seconds': 1 } }),
        'etc/file.tail-pods.cfg': { path: 'pods/*/*/*.log', container: true, to: 'archive' },
        'pods/shop_cart-1_u1/app/0.log': '2027-01-31T14:00:00Z stdout F order paid\n',
      });
      await runKeelson(home);
      const [key] = await bucket.holds(1);
      expect(key).to.equal('shop/2027-01-31/000001.parquet');
      home.write('copy.parquet', await bucket.get(key));
      expect(await query(`SELECT logMessage FROM '${home.path('copy.parquet')}'`)).to.eql([
        { logMessage: 'order paid' },
      ]);
    });

    it('sends a large file in parts, and only the part again that failed', async () => {
      const sent = [];
      const endpoint = await proxyTo(ceph.port, (request, pass) => {
        if (stepOf(request) !== 'part') return pass();
        return sent.push(/partNumber=(\d)/.exec(request.url)[1]) === 2 ? refusal(503, 'SlowDown') : pass();
      });
      const scene = await forwarding({ endpoint, 'close.udrs': 18 });
      const ids = range(1, 18).map(() => randomBytes(2 ** 19).toString('hex'));
      await scene.send(...ids);
      const [key] = await bucket.holds(1);
      expect(
        jsonLines(String(await bucket.get(key)))
          .map(({ id }) => id)
          .join() === ids.join(),
      ).to.equal(true);
      expect(sent).to.deep.equal(['1', '2', '2', '3']);
    });

    it('does not take a completion that fails after its 200 for a delivery', async () => {
      let completions = 0;
      const endpoint = await proxyTo(ceph.port, (request, pass) =>
        stepOf(request) === 'completion' && ++completions === 1 ? refusal(200, 'InternalError') : pass(),
      );
      await (await forwarding({ endpoint })).send(1);
      expect(await bucket.holds(1)).to.deep.equal(['out/1']);
    });

    it('sends a file again whose upload somebody aborted', async () => {
      let isFirst = true;
      const endpoint = await proxyTo(ceph.port, async (request, pass) => {
        if (stepOf(request) === 'completion' && isFirst) {
          isFirst = false;
          await bucket.call('DELETE', `out/1?uploadId=${encodeURIComponent((await bucket.uploads())[0])}`);
        }
        return pass();
      });
      await (await forwarding({ endpoint })).send(1);
      expect(idsIn(await bucket.get((await bucket.holds(1))[0]))).to.deep.equal([1]);
    });

    it('loses nothing when two machines write the same names at once', async () => {
      const files = Object.fromEntries(range(1, 10).map((id) => [`in/${id}.csv`, csv(id)]));
      const homes = [1, 2].map(() =>
        makeHome({ [COLLECTION]: QUICK, [FORWARDING]: { ...bucket.settings, filename: '{seq}' } }),
      );
      await Promise.all(homes.map((home) => runKeelson(home)));
      for (const [name, text] of Object.entries(files)) for (const home of homes) home.write(name, text);
      const ids = (await Promise.all((await bucket.holds(20)).map(bucket.get))).flatMap(idsIn);
      expect(ids.sort((a, b) => a - b)).to.deep.equal(range(1, 10).flatMap((id) => [id, id]));
    });

    for (const [step, moment, taken] of [
      ['beginning', 'after'],
      ['part', 'after'],
      ['completion', 'before'],
      ['completion', 'after'],
      ['completion', 'after', 'although its reader has taken it'],
    ]) {
      it(`writes a file once when killed ${moment} its ${step} ${taken ?? ''}`, async () => {
        let isKilled = false;
        const endpoint = await proxyTo(ceph.port, async (request, pass) => {
          if (isKilled || stepOf(request) !== step) return pass();
          if (moment === 'after') await pass();
          await victim.kill();
          isKilled = true;
        });
        const home = makeHome({
          [COLLECTION]: QUICK,
          [FORWARDING]: { ...bucket.settings, endpoint, filename: '{stem}' },
        });
        const victim = await runKeelson(home);
        home.write('in/a.csv', csv(1, 2));
        await until(() => isKilled);
        if (taken) await bucket.remove('a');
        home.write('in/b.csv', csv(3));
        await runKeelson(home);
        await until(async () => (await bucket.keys()).includes('b'));
        expect(await bucket.keys()).to.deep.equal(taken ? ['b'] : ['a', 'b']);
        if (!taken) expect(idsIn(await bucket.get('a'))).to.deep.equal([1, 2]);
      });
    }

    it('brings each line of a log into Parquet once, under kill -9', async () => {
      const records = 30_000;
      const line = (id) =>
        JSON.stringify({ id, ns: `ns${id % 3}`, logTimestamp: `2031-03-0${1 + (id % 2)}T10:00:00Z` });
      const home = makeHome({
        'in/app.log': lines(range(1, records).map(line)),
        'etc/file.tail-app.cfg': { path: 'in/*.log', from: 'beginning', decoder: 'json', to: 'out' },
        [FORWARDING]: {
          ...bucket.settings,
          encoder: 'parquet',
          filename: '{ns}/{time:yyyy-MM-dd}/{seq}.parquet',
          'close.udrs': 700,
          'close.seconds': 1,
        },
      });
      for (const pause of fc.sample(fc.noBias(fc.integer({ min: 0, max: 1000 })), { seed: 18, numRuns: 8 })) {
        const running = await runKeelson(home);
        const moment = performance.now() + pause;
        await until(() => performance.now() > moment, 'the moment', 30_000, 2);
        await running.kill();
      }
      const running = await runKeelson(home);
      const isDone = ([row]) => row.records >= records && row.state === 'idle' && row.waiting === 0;
      await until(() => running.rows('workflow:list').then(isDone), 'every record', 90_000, 500);
      for (const key of await bucket.keys()) home.write(`copy/${key}`, await bucket.get(key));
      const misplaced = `filename not like '%/' || ns || '/2031-03-0' || (1 + id % 2) || '/%'`;
      const sql = `select count(*)::int n, count(distinct id)::int ids, count(*) filter (${misplaced})::int misplaced
        from read_parquet('${home.path('copy')}/**/*.parquet', filename = true)`;
      expect(await query(sql)).to.deep.equal([{ n: records, ids: records, misplaced: 0 }]);
      const left = readdirSync(home.path('data/components/workflow.forwarding-out'));
      expect(left.filter((name) => name.startsWith('file-'))).to.deep.equal([]);
    }).timeout(180_000);

    it('says what is wrong, shows no secret, and delivers once it is mended', async () => {
      const scene = await forwarding();
      for (const [wrong, words] of [
        [{ bucket: 'absent' }, 'NoSuchBucket: there is no such bucket'],
        [{ 'secret.key': 'dummy-wrong-secret' }, 'the secret key is wrong'],
        [{ 'access.key': 'nobody' }, 'the access key is unknown there'],
        [STRANGER, 'these keys need the permission s3:ListBucket'],
        [{ endpoint: await proxyTo(ceph.port, () => ({ status: 404, body: '<html>' })) }, 'check endpoint'],
        [{ endpoint: await proxyTo(ceph.port, () => undefined) }, 'cannot reach http://127.0.0.1:'],
        [
          {
            endpoint: await proxyTo(ceph.port, () => ({
              status: 301,
              headers: { 'x-amz-bucket-region': 'eu-north-1' },
            })),
          },
          'set region = eu-north-1',
        ],
      ]) {
        await scene.configure({ forwarding: wrong });
        if ((await scene.status('out')).records === 0) await scene.send(1);
        expect(await problemOf(scene)).to.include(words);
      }
      expect(scene.running.log()).not.to.match(/dummy.(secret|wrong|stranger)/i);
      await scene.configure({});
      expect(await bucket.holds(1)).to.deep.equal(['out/1']);
    });

    it('trusts only the certificates that it is told to', async () => {
      const files = tlsFiles();
      const tls = { cert: files['tls/server.pem'], key: files['tls/server.key'] };
      const scene = await forwarding({ endpoint: await proxyTo(ceph.port, (_, pass) => pass(), tls) }, files);
      await scene.send(1);
      expect(await problemOf(scene)).to.include('ssl.ca');
      await scene.configure({ forwarding: { 'ssl.ca': 'tls/ca.pem' } });
      await bucket.holds(1);
    });

    it("takes its keys and endpoint from AWS's files, and finds them when they are renewed", async () => {
      const keys = (secret) => `[logs]\naws_access_key_id = dummy\naws_secret_access_key = ${secret}\n`;
      const home = makeHome({
        'aws/credentials': keys('dummy-old'),
        'aws/config': `[profile logs]\nendpoint_url = ${bucket.settings.endpoint}\n`,
        'in/a.csv': csv(1),
        [COLLECTION]: QUICK,
        [FORWARDING]: { agent: 's3', bucket: bucket.name, profile: 'logs' },
      });
      const env = {
        AWS_SHARED_CREDENTIALS_FILE: home.path('aws/credentials'),
        AWS_CONFIG_FILE: home.path('aws/config'),
        AWS_ENDPOINT_URL_S3: '',
        AWS_ENDPOINT_URL: '',
      };
      const running = await runKeelson(home, { env });
      await until(async () => (await running.client('bundle:diag').catch(String)).includes('the secret key is wrong'));
      home.write('aws/credentials', keys(KEYS.secretAccessKey));
      await bucket.holds(1);
    });
  });

  describe('collection', () => {
    it('takes objects of any name, over several pages, and moves them to done/', async () => {
      const names = [...range(1, 12).map((id) => `${id}.csv`), 'sub a+b/å %2B&.csv'];
      await Promise.all(names.map((name, index) => bucket.put(`in/${name}`, csv(index))));
      for (const key of ['in/', 'in/.hidden', 'inner/a.csv']) await bucket.put(key, csv(99));
      const scene = await collection({ subfolders: true, directory: '/in/' });
      await scene.batches(names.length);
      expect(scene.ids()).to.deep.equal(range(0, 12));
      expect(await bucket.keys()).to.have.members([
        ...names.map((name) => `in/done/${name}`),
        'in/',
        'in/.hidden',
        'inner/a.csv',
      ]);
    });

    it('keeps the tags and the encryption key of an object that it moves', async () => {
      await bucket.put('in/a.csv', csv(1), { 'x-amz-tagging': 'keep=7%20years&team=a%2Bb' });
      // This gateway has no key service, so only its answers say that the object is encrypted.
      const encryption = {
        'x-amz-server-side-encryption': 'aws:kms',
        'x-amz-server-side-encryption-aws-kms-key-id': 'k1',
      };
      let copy;
      const endpoint = await proxyTo(ceph.port, async (request, pass) => {
        if (request.headers['x-amz-copy-source']) copy = request.headers;
        const answer = await pass();
        return request.method === 'HEAD' ? { ...answer, headers: { ...answer.headers, ...encryption } } : answer;
      });
      const cfg = { ...QUICK, ...bucket.settings, endpoint };
      await runKeelson(makeHome({ [COLLECTION]: cfg, [FORWARDING]: { directory: 'out' } }));
      await until(async () => (await bucket.keys()).join() === 'in/done/a.csv');
      expect(copy).to.include(encryption);
      const tags = String(await bucket.call('GET', 'in/done/a.csv?tagging='));
      expect(tags).to.include('<Key>keep</Key><Value>7 years</Value>').and.include('<Value>a+b</Value>');
    });

    it('unpacks zstd, cancels a damaged object, and collects one again on request', async () => {
      await bucket.put('a.zst', Buffer.concat([zstd(csv(1)), zstd('2,call 2\n')]));
      await bucket.put('b.zst', zstd(csv(3)).subarray(0, -1));
      const scene = await collection({ directory: '.', compression: 'zstd' });
      await scene.batches(2);
      expect(await bucket.keys()).to.deep.equal(['done/a.zst', 'failed/b.zst', 'failed/b.zst.reason.txt']);
      expect(String(await bucket.get('failed/b.zst.reason.txt'))).to.include('ends in the middle of a frame');
      await scene.command('workflow:recollect', 'calls', 'a.zst');
      await scene.batches(3);
      expect(scene.ids()).to.deep.equal([1, 2, 1, 2]);
    });

    for (const [after, keys] of Object.entries({
      remove: [],
      ignore: ['in/a', 'in/b'],
      rename: ['in/a.done', 'in/b.done'],
    })) {
      it(`collects once with after = ${after}, also across a restart`, async () => {
        await bucket.put('in/a', csv(1));
        const scene = await collection({ after });
        await scene.batches(1);
        await scene.restart();
        await bucket.put('in/b', csv(2));
        await scene.batches(2);
        expect([scene.ids(), await bucket.keys()]).to.deep.equal([[1, 2], keys]);
      });
    }

    it('makes one copy in done/, however often the removal fails', async () => {
      let removals = 0;
      const endpoint = await proxyTo(ceph.port, ({ method }, pass) =>
        method === 'DELETE' && ++removals <= 3 ? refusal(403, 'AccessDenied') : pass(),
      );
      await bucket.put('in/a', csv(1));
      const scene = await collection({ endpoint });
      await until(() => removals > 3);
      await scene.batches(1);
      expect([scene.ids(), await bucket.keys()]).to.deep.equal([[1], ['in/done/a']]);
      expect(scene.running.log()).to.include('s3:DeleteObject');
    });
  });

  describe('the conformance', () => {
    let objects = 0;

    inputConforms('of workflow.collection', {
      cfg: 'workflow.collection-test',
      settings: () => ({ ...bucket.settings, decoder: 'json', settle: '0s', after: 'remove', 'repeat.seconds': 0.05 }),
      connect: () => async (messages) => {
        await bucket.put(`${++objects}.json`, lines(messages.map((message) => JSON.stringify({ message }))));
      },
    });

    outputConforms('of workflow.forwarding', {
      cfg: 'workflow.forwarding-test',
      settings: ({ port }) => ({
        ...bucket.settings,
        endpoint: `http://127.0.0.1:${port}`,
        'close.seconds': 0.05,
        'close.bytes': '1MB',
        'buffer.max': '8MB',
      }),
      destination({ signal }, arrived) {
        const takeAway = async () => {
          for (const key of await bucket.keys()) {
            arrived(String(await bucket.get(key)));
            await bucket.remove(key);
          }
          return signal.aborted;
        };
        const reading = until(takeAway, 'the end of the checks', 180_000);
        afterTest(() => reading);
        return ceph.port;
      },
    });
  });
});
