// Runs the Dockerfile's steps and the DaemonSet's pod with no container engine. It needs root and the npm registry.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { loadAll } from 'js-yaml';
import { call, fakeServer } from '../http/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { ROOT } from '../support/manual.ts';
import { mountVolume } from '../support/mounted.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { buildImage } from './dockerfile.ts';

const [, configMap, daemonSet] = loadAll(readFileSync(join(ROOT, 'etc/examples/kubernetes.yaml'), 'utf8'));
const {
  containers: [container],
  volumes,
} = daemonSet.spec.template.spec;

/** Runs the image's command as process 1, without capabilities, on a read-only root with these `[from, to, mode]`. */
function runImage(image, { user = image.user, mounts, env = {} }) {
  const [uid, gid] = user.split(':');
  const asUser = [
    'setpriv',
    `--reuid=${uid}`,
    `--regid=${gid}`,
    '--clear-groups',
    '--bounding-set=-all',
    '--no-new-privs',
  ];
  const { ENTRYPOINT, CMD } = image.settings;
  for (const [, to] of mounts) mkdirSync(image.localised(to), { recursive: true });
  const script = [
    `mount --bind -o ro ${image.root} ${image.root}`,
    ...mounts.map(([from, to, mode]) => `mount --bind -o ${mode} ${from} ${image.localised(to)}`),
    `cd ${image.options.cwd}`,
    `exec ${[...asUser, ...ENTRYPOINT, ...CMD].join(' ')}`,
  ].join(' && ');
  const options = { env: { PATH: image.options.env.PATH, TMPDIR: image.localised('/tmp'), ...env } };
  const child = spawn('unshare', ['--mount-proc', '--pid', '--kill-child', 'sh', '-c', script], options);
  const closed = once(child, 'close');
  afterTest(() => (child.kill('SIGKILL'), closed));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  const pid = () => Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8'));
  return {
    child,
    log: () =>
      output
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    started: () => until(() => output.includes(' is running in ')).catch(() => expect.fail(output)),
    /** As `docker exec` and `kubectl exec` do. */
    exec: (...command) =>
      spawnSync('nsenter', [`--target=${pid()}`, '--mount', '--pid', '--wd', ...asUser, ...command], {
        ...options,
        encoding: 'utf8',
      }),
    async end(signal) {
      process.kill(pid(), signal);
      return (await closed)[0];
    },
  };
}

/** A node with the manifest's volumes, and a search cluster that notes each document. */
async function kubernetesNode(image) {
  const [node, port, documents, logins] = [makeHome(), await freePort(), [], []];
  const cluster = await fakeServer(({ body, headers }) => {
    if (cluster.isDown) return [503];
    const lines = body.toString().trimEnd().split('\n');
    const received = lines.filter((_, index) => index % 2 === 1).map((line) => JSON.parse(line));
    documents.push(...received);
    logins.push(atob(headers.authorization.slice('Basic '.length)));
    return [200, {}, JSON.stringify({ errors: false, items: received.map(() => ({ create: { status: 201 } })) })];
  });
  const localised = (text) =>
    image
      .localised(text)
      .replace('https://search.example.com:9200', cluster.url)
      .replace(container.ports[0].containerPort, port);
  const folderOf = (kind) => node.path(volumes.find((volume) => kind in volume).name);
  const configure = (changes = {}) =>
    mountVolume(
      folderOf('configMap'),
      Object.fromEntries(
        Object.entries({ ...configMap.data, ...changes }).map(([name, text]) => [name, localised(text)]),
      ),
    );
  const setPassword = (password) => mountVolume(folderOf('secret'), { password }, 0o400);
  for (const { name } of volumes) mkdirSync(node.path(name), { recursive: true });
  chmodSync(node.path('pods'), 0o750);
  configure();
  setPassword('first-password');

  const logOf = (pod) => node.path(`pods/${pod}_0a1b2c3d-0000-4000-8000-000000000001/app/0.log`);
  function print(pod, ...lines) {
    mkdirSync(dirname(logOf(pod)), { recursive: true, mode: 0o750 });
    appendFileSync(logOf(pod), lines.map((line) => `${new Date().toISOString()} stdout F ${line}\n`).join(''), {
      mode: 0o600,
    });
  }
  const probe = async ({ httpGet }) => (await call(`http://127.0.0.1:${port}${httpGet.path}`)).status;

  async function startPod(name) {
    const { namespace } = daemonSet.metadata;
    const fields = {
      'spec.nodeName': 'node-1',
      'metadata.name': name,
      'metadata.namespace': namespace,
      'status.podIP': '127.0.0.1',
    };
    const { runAsUser, runAsGroup } = container.securityContext;
    const pod = runImage(image, {
      user: `${runAsUser}:${runAsGroup}`,
      mounts: container.volumeMounts.map((mount) => [
        node.path(mount.name),
        mount.mountPath,
        mount.readOnly ? 'ro' : 'rw',
      ]),
      env: Object.fromEntries(container.env.map((one) => [one.name, fields[one.valueFrom.fieldRef.fieldPath]])),
    });
    pod.child.stdout.on('data', (text) => print(`${namespace}_${name}`, ...text.trimEnd().split('\n')));
    await pod.started();
    for (const kind of ['startupProbe', 'livenessProbe', 'readinessProbe'])
      expect(await probe(container[kind]), kind).to.equal(200);
    return pod;
  }
  const shipped = () => documents.filter((one) => one['k8s.namespace'] === 'shop').map(({ message }) => message);
  return { cluster, documents, logins, configure, setPassword, logOf, print, probe, startPod, shipped };
}

describe('the image', function () {
  this.timeout(900_000);
  let folder, image;
  before(async function () {
    if (process.getuid() !== 0 || spawnSync('unshare', ['--mount-proc', '--pid', '--fork', 'true']).status !== 0)
      this.skip();
    chmodSync((folder = mkdtempSync(join(tmpdir(), 'keelson-image-'))), 0o755);
    image = await buildImage(folder);
  });
  after(() => folder && rmSync(folder, { recursive: true, force: true }));

  it('runs without root, passes its health check, and stops cleanly', async () => {
    const { VOLUME, HEALTHCHECK } = image.settings;
    expect(image.user).to.match(/^[1-9]\d*:[1-9]/);
    const etc = image.localised(`${image.workdir}/etc`);
    for (const name of ['console', 'http.input-main', 'syslog.input-tcp', 'syslog.input-udp']) {
      const path = join(etc, `${name}.cfg`);
      writeFileSync(path, readFileSync(path, 'utf8').replace(/^port = \d+/m, `port = ${await freePort()}`));
    }
    expect(spawnSync(HEALTHCHECK[0], HEALTHCHECK.slice(1), image.options).status).to.be.above(0);
    // A new volume starts as a copy of the image's folder, with its owner.
    const volume = makeHome().path('volume');
    spawnSync('cp', ['-a', image.localised(VOLUME), volume]);
    const running = runImage(image, { mounts: [[volume, VOLUME, 'rw']] });
    await running.started();
    expect(running.exec(...HEALTHCHECK).status).to.equal(0);
    expect(running.exec('keelson', 'client', 'event:search --json').status).to.equal(0);
    expect(await running.end('SIGTERM')).to.equal(0);
    expect(running.log().filter(({ level }) => level !== 'info')).to.deep.equal([]);
  });

  describe('in the DaemonSet', () => {
    it("ships other pods' logs and not its own, and follows the ConfigMap and the Secret", async () => {
      const node = await kubernetesNode(image);
      node.print('shop_cart-1', 'one');
      const pod = await node.startPod('keelson-x7k2p');
      await until(() => node.shipped().length === 1);
      expect(node.documents[0]).to.include({ 'k8s.pod': 'cart-1', 'k8s.container': 'app', 'k8s.node': 'node-1' });
      expect(pod.exec('keelson', 'check').stdout).to.include('0 errors, 0 warnings');
      const edit = pod.exec('keelson', 'client', 'config:property-set -p file.tail-pods poll 2s');
      expect(edit.stdout + edit.stderr).to.include('read-only');

      const logged = (text) => until(() => pod.log().some(({ message }) => message.includes(text)), text);
      node.configure({
        'file.tail-pods.cfg': configMap.data['file.tail-pods.cfg'].replace('via = node', 'via = quiet, node'),
        'route.filter-quiet.cfg': 'drop = noise',
      });
      node.setPassword('second-password');
      for (const id of ['file.tail-pods', 'elasticsearch.output-search']) await logged(`${id} updated`);
      node.print('shop_cart-1', 'noise', 'two');
      await until(() => node.shipped().includes('two'));
      node.configure();
      await logged('route.filter-quiet removed');
      await until(async () => (await node.probe(container.readinessProbe)) === 200);
      node.print('shop_cart-1', 'noise again');
      await until(() => node.shipped().length === 3);

      expect(node.documents.map(({ message }) => message)).to.deep.equal(['one', 'two', 'noise again']);
      expect([node.logins[0], node.logins.at(-1)]).to.deep.equal(['keelson:first-password', 'keelson:second-password']);
      expect(pod.log().filter(({ level }) => level !== 'info')).to.deep.equal([]);
    });

    it('hands its checkpoints and its backlog to the next pod, across a rotation', async () => {
      const node = await kubernetesNode(image);
      const first = await node.startPod('keelson-x7k2p');
      node.print('shop_cart-1', 'delivered');
      await until(() => node.shipped().length === 1);
      node.cluster.isDown = true;
      node.print('shop_cart-1', 'held');
      await until(() => node.cluster.requests.some(({ status }) => status === 503));
      expect(await node.probe(container.readinessProbe)).to.equal(200);
      expect(await first.end('SIGTERM')).to.equal(0);

      node.print('shop_cart-1', 'rotated away');
      renameSync(node.logOf('shop_cart-1'), `${node.logOf('shop_cart-1')}.20270104-120000`);
      node.print('shop_cart-1', 'last');
      node.cluster.isDown = false;
      await node.startPod('keelson-b9m4q');
      await until(() => node.shipped().includes('last'));
      expect(node.shipped()).to.deep.equal(['delivered', 'held', 'rotated away', 'last']);
    });
  });
});
