// The short-lived keys of a role. This is loaded only for `credentials = role`.
import { readFile } from 'node:fs/promises';
import { getKey } from 'keelson/records';
import { explainConnectionError, isLoopback } from 'keelson/net';
import { gathering } from 'keelson/tasks';
import { request } from 'undici';
import { amazonDomain, keysOf, variable, type Keys } from './account.js';
import { childOf, readXml, textOf } from './xml.js';

const INSTANCE_METADATA = 'http://169.254.169.254';
const CONTAINER_METADATA = 'http://169.254.170.2';
/** Those of ECS and of EKS, the only hosts besides this one that get a container's token without TLS. */
const CONTAINER_HOSTS = ['169.254.170.2', '169.254.170.23', '[fd00:ec2::23]'];
const RENEW_BEFORE_MS = 300_000;
const RENEW_AT_MOST_EVERY_MS = 10_000;
const TIMEOUT_MS = 5000;
const MAX_ANSWER_BYTES = 2 ** 16;

/** Reads one field of a service's answer. */
type Grant = (field: string) => string | undefined;

/** Gives keys, which it renews before they expire. */
export function roleKeys(region: string): () => Promise<Keys> {
  let held: { keys: Keys; expires: number } | undefined;
  let renewAt = 0;
  const renew = gathering(async () => {
    if (Date.now() < renewAt) return;
    try {
      const grant = await askForGrant(region);
      const keys = keysOf(grant('AccessKeyId'), grant('SecretAccessKey'), grant('SessionToken') ?? grant('Token'));
      if (!keys) throw new Error('the answer holds none');
      held = { keys, expires: Date.parse(grant('Expiration') ?? '') || Date.now() };
    } catch (error) {
      if (!held || held.expires <= Date.now()) {
        throw new Error(`credentials = role, but the role gives no keys: ${explainConnectionError(error)}`);
      }
    }
    renewAt = Math.max(held.expires - RENEW_BEFORE_MS, Date.now() + RENEW_AT_MOST_EVERY_MS);
  });
  return async () => (await renew(), held!.keys);
}

/** One source, which the variables choose. Another's role is not tried in its place. */
function askForGrant(region: string): Promise<Grant> {
  const tokenFile = variable('AWS_WEB_IDENTITY_TOKEN_FILE');
  if (tokenFile) return webIdentity(tokenFile, region);
  const path = variable('AWS_CONTAINER_CREDENTIALS_RELATIVE_URI');
  const url = path ? CONTAINER_METADATA + path : variable('AWS_CONTAINER_CREDENTIALS_FULL_URI');
  return url ? container(new URL(url)) : instance();
}

async function webIdentity(tokenFile: string, region: string): Promise<Grant> {
  const role = variable('AWS_ROLE_ARN');
  if (!role) throw new Error('AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN');
  const body = new URLSearchParams({
    Action: 'AssumeRoleWithWebIdentity',
    Version: '2011-06-15',
    RoleArn: role,
    RoleSessionName: variable('AWS_ROLE_SESSION_NAME') ?? 'keelson',
    WebIdentityToken: (await readFile(tokenFile, 'utf8')).trim(),
  });
  const url = variable('AWS_ENDPOINT_URL_STS') ?? variable('AWS_ENDPOINT_URL') ?? `https://sts.${amazonDomain(region)}`;
  const answer = await ask('POST', url, { 'content-type': 'application/x-www-form-urlencoded' }, String(body));
  const credentials = childOf(childOf(readXml(answer), 'AssumeRoleWithWebIdentityResult'), 'Credentials');
  return (field) => textOf(credentials, field);
}

async function container(url: URL): Promise<Grant> {
  const { protocol, hostname } = url;
  if (protocol !== 'https:' && !CONTAINER_HOSTS.includes(hostname) && !isLoopback(hostname.replace(/^\[|\]$/g, ''))) {
    throw new Error(`${url.origin} is not a container's own address, so it must use https`);
  }
  const file = variable('AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE');
  const token = file ? (await readFile(file, 'utf8')).trim() : variable('AWS_CONTAINER_AUTHORIZATION_TOKEN');
  return fromJson(await ask('GET', url.href, token ? { authorization: token } : {}));
}

async function instance(): Promise<Grant> {
  if (variable('AWS_EC2_METADATA_DISABLED')?.toLowerCase() === 'true') {
    throw new Error('AWS_EC2_METADATA_DISABLED is true, and no variable names the role of a container');
  }
  const base = `${(variable('AWS_EC2_METADATA_SERVICE_ENDPOINT') ?? INSTANCE_METADATA).replace(/\/$/, '')}/latest`;
  const token = await ask('PUT', `${base}/api/token`, { 'x-aws-ec2-metadata-token-ttl-seconds': '60' });
  const get = (name: string) =>
    ask('GET', `${base}/meta-data/iam/security-credentials/${name}`, { 'x-aws-ec2-metadata-token': token });
  return fromJson(await get((await get('')).trim()));
}

function fromJson(text: string): Grant {
  try {
    const fields = JSON.parse(text) as Record<string, string>;
    return (field) => getKey(fields, field);
  } catch {
    throw new Error('the answer is not JSON'); // The parser's own words would quote it.
  }
}

async function ask(method: string, url: string, headers: Record<string, string>, body?: string): Promise<string> {
  const { origin } = new URL(url);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await request(url, { method, headers, body, signal, reset: true }).catch((error: unknown) => {
    throw new Error(`cannot reach ${origin}: ${explainConnectionError(error)}`);
  });
  let text = '';
  for await (const chunk of response.body.setEncoding('utf8') as AsyncIterable<string>) {
    if ((text += chunk).length > MAX_ANSWER_BYTES) throw new Error(`the answer of ${origin} is too long`);
  }
  if (response.statusCode === 200) return text;
  const code = textOf(childOf(readXml(text), 'Error'), 'Code')?.replace(/\W/g, '');
  throw new Error(`${origin} answered ${response.statusCode}${code ? ` ${code}` : ''}; check that a role is attached`);
}
