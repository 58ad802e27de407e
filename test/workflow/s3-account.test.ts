// Each test replaces all of AWS's variables, so that only its own files and its own server on loopback are asked.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import fc from 'fast-check';
import { locationOf, parseProfile, storedKeys } from '#bundles/workflow/places/s3/account.js';
import { roleKeys } from '#bundles/workflow/places/s3/role.js';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { COLLECTION, FORWARDING, QUICK } from './support.ts';

const BUCKET = { agent: 's3', bucket: 'logs' };
const KEYS = { 'access.key': 'dummy-id', 'secret.key': 'dummy-secret' };
const GRANT = { AccessKeyId: 'dummy-role', SecretAccessKey: 'dummy-role-secret', Token: 'dummy-token' };
const GRANTED = { accessKeyId: 'dummy-role', secretAccessKey: 'dummy-role-secret', sessionToken: 'dummy-token' };
const inMinutes = (minutes) => new Date(Date.now() + 60_000 * minutes).toISOString();

/** Returns those that were there. */
function replaceVariables(variables) {
  const earlier = Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'));
  for (const [name] of earlier) delete process.env[name];
  Object.assign(process.env, variables);
  return Object.fromEntries(earlier);
}

/** `answer(request, body)` gives the text of a 200, or nothing for a 404. */
async function surroundings(files = {}, answer = (_request, _body) => undefined) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    void text(request).then((body) => {
      const reply = answer(request, body);
      response.writeHead(reply === undefined ? 404 : 200).end(reply);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as { port: number }).port}`;
  const home = makeHome(files);
  const earlier = replaceVariables({
    AWS_SHARED_CREDENTIALS_FILE: home.path('credentials'),
    AWS_CONFIG_FILE: home.path('config'),
    AWS_EC2_METADATA_SERVICE_ENDPOINT: url,
    AWS_ENDPOINT_URL_STS: url,
  });
  afterTest(() => replaceVariables(earlier));
  return { home, url, requests };
}

function instanceMetadata({ method, url, headers }, expires = inMinutes(60)) {
  if (method === 'PUT' && url === '/latest/api/token') return 'dummy-session';
  if (headers['x-aws-ec2-metadata-token'] !== 'dummy-session') return undefined;
  return url.endsWith('/security-credentials/') ? 'writer\n' : JSON.stringify({ ...GRANT, Expiration: expires });
}

describe('the account of a bucket', () => {
  it('takes keys from the cfg file, else the variables, else the profile', async () => {
    const profile = (name) => `[${name}]\naws_access_key_id = ${name}\naws_secret_access_key = dummy\n`;
    await surroundings({ credentials: profile('default') + profile('logs'), config: '[profile sso]\nsso_session = a' });
    const idOf = async (settings) => (await storedKeys(settings)).accessKeyId;
    expect(await idOf({})).to.equal('default');
    process.env.AWS_PROFILE = 'logs';
    expect(await idOf({})).to.equal('logs');
    Object.assign(process.env, { AWS_ACCESS_KEY_ID: 'variable', AWS_SECRET_ACCESS_KEY: 'dummy' });
    expect([await idOf({}), await idOf({ profile: 'default' }), await idOf(KEYS)]).to.deep.equal([
      'variable',
      'default',
      'dummy-id',
    ]);
    expect(await idOf({ profile: 'sso' }).catch(String)).to.include('uses sso_session, which is not supported');
  });

  it("works out Amazon's addresses, and those of others", async () => {
    await surroundings({ config: '[default]\nregion = eu-north-1\ns3 =\n  region = nested\n' });
    const urlOf = (settings) => locationOf({ ...BUCKET, ...settings }).then(({ origin, path }) => origin + path);
    expect(await urlOf({})).to.equal('https://logs.s3.eu-north-1.amazonaws.com');
    expect(await urlOf({ bucket: 'a.b', region: 'cn-north-1' })).to.equal('https://s3.cn-north-1.amazonaws.com.cn/a.b');
    expect(await urlOf({ endpoint: 'http://127.0.0.1:9/s3/' })).to.equal('http://127.0.0.1:9/s3/logs');
    expect(await urlOf({ endpoint: 'https://s3.test', 'path.style': false })).to.equal('https://logs.s3.test');
    expect(await urlOf({ endpoint: 'http://127.0.0.1', 'path.style': false }).catch(String)).to.include('path.style');
  });

  it('reads a profile however it was saved', () => {
    const blanks = fc.constantFrom('', ' ', '\t');
    const secret = fc.stringMatching(/^[\w+/=]{1,40}$/);
    const style = fc.tuple(
      fc.constantFrom('', '\ufeff'),
      fc.constantFrom('\n', '\r\n', '\n\n; a = b\n'),
      blanks,
      blanks,
    );
    const isRead = ([mark, end, a, b], value, comment) => {
      const rows = [
        `${mark}[${a}profile logs${b}]${comment}`,
        `${a}AWS_Key${b}=${a}${value}${comment}`,
        '[other]',
        'aws_key=x',
      ];
      expect(parseProfile(rows.join(end), 'logs')).to.deep.equal({ aws_key: value });
    };
    expect(parseProfile('[default]\nkey = "a"', 'default')).to.deep.equal({ key: 'a' });
    fc.assert(fc.property(style, secret, fc.constantFrom('', ' # note'), isRead), { seed: 18 });
  });

  it('refuses settings that cannot work, and asks no metadata address for keys that are missing', async () => {
    const { home, url, requests } = await surroundings({}, (request) => instanceMetadata(request));
    const base = { ...BUCKET, endpoint: url };
    const cases = [
      [base, 'there are no keys for S3'],
      [{ agent: 's3', ...KEYS }, 's3 needs a bucket'],
      [{ ...base, bucket: 's3://logs/x' }, 'without s3://'],
      [{ ...base, 'access.key': 'dummy-id' }, 'it needs secret.key'],
      [{ ...base, ...KEYS, host: '127.0.0.1' }, 'but no host'],
      [{ ...base, ...KEYS, ssl: true }, 'must start with https://'],
      [{ ...base, ...KEYS, credentials: 'role' }, 'a role needs no access.key'],
      [{ directory: 'out', bucket: 'logs' }, 'bucket needs agent = s3'],
      [{ encoder: 'json' }, 'directory: a value is required'],
    ] as const;
    cases.forEach(([settings], index) => home.write(`etc/workflow.forwarding-${index}.cfg`, settings));
    const { stdout, stderr } = await keelson(home, 'check');
    for (const [, words] of cases) expect(stdout + stderr).to.include(words);
    expect(stdout + stderr).not.to.include('dummy-');
    expect(requests).to.deep.equal([]);
  });

  it('masks its keys in listings', async () => {
    const { home, url } = await surroundings();
    home.write(FORWARDING, { ...BUCKET, endpoint: url, ...KEYS, 'session.token': 'dummy-token' });
    const listing = await (await runKeelson(home)).client('config:list');
    expect(listing).to.include('session.token').and.not.include('dummy-');
  });
});

describe('credentials = role', () => {
  it("signs with the instance's keys", async () => {
    const { home, url, requests } = await surroundings({}, (request) => instanceMetadata(request));
    home.write(COLLECTION, { ...QUICK, ...BUCKET, endpoint: url, credentials: 'role' });
    await runKeelson(home);
    const { headers } = await until(() => requests.find((request) => request.url.startsWith('/logs/')));
    expect(headers.authorization).to.include('Credential=dummy-role/');
    expect(headers['x-amz-security-token']).to.equal('dummy-token');
  });

  it('renews keys before they expire, and keeps them while that fails', async () => {
    let isDown = false;
    const { requests } = await surroundings({}, (request) => (isDown ? undefined : instanceMetadata(request)));
    const keys = roleKeys('us-east-1');
    await Promise.all([keys(), keys(), keys()]);
    expect(requests).to.have.length(3);
    const { now } = Date;
    afterTest(() => (Date.now = now));
    isDown = true;
    Date.now = () => now() + 57 * 60_000;
    expect(await keys()).to.deep.equal(GRANTED);
    expect(requests).to.have.length(4);
    Date.now = () => now() + 61 * 60_000;
    expect(await keys().catch(String)).to.include('answered 404; check that a role is attached');
  });

  it("takes a container's keys, and a service account's", async () => {
    const fields = { ...GRANT, SessionToken: GRANT.Token, Expiration: inMinutes(60) };
    const xml = Object.entries(fields).map(([name, value]) => `<${name}>${value}</${name}>`);
    const { home, url } = await surroundings({ token: 'dummy-proof\n' }, ({ headers }, body) => {
      if (headers.authorization === 'dummy-proof') return JSON.stringify(fields);
      if (new URLSearchParams(body).get('WebIdentityToken') !== 'dummy-proof') return undefined;
      return `<R><AssumeRoleWithWebIdentityResult><Credentials>${xml.join('')}</Credentials></AssumeRoleWithWebIdentityResult></R>`;
    });
    process.env.AWS_CONTAINER_CREDENTIALS_FULL_URI = `${url}/keys`;
    process.env.AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE = home.path('token');
    expect(await roleKeys('us-east-1')()).to.deep.equal(GRANTED);
    delete process.env.AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE;
    Object.assign(process.env, { AWS_WEB_IDENTITY_TOKEN_FILE: home.path('token'), AWS_ROLE_ARN: 'dummy-arn' });
    expect(await roleKeys('us-east-1')()).to.deep.equal(GRANTED);
  });

  it('obeys AWS_EC2_METADATA_DISABLED', async () => {
    const { requests } = await surroundings({}, (request) => instanceMetadata(request));
    process.env.AWS_EC2_METADATA_DISABLED = 'true';
    expect(await roleKeys('us-east-1')().catch(String)).to.include('AWS_EC2_METADATA_DISABLED is true');
    expect(requests).to.deep.equal([]);
  });
});
