import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { agentHome, pluck, routes, startAgent, upTo } from './support.ts';

const LOG_CFG = 'etc/org.talend.eventlogging.listener.log.cfg';
const OSGI_CFG = 'etc/org.talend.eventlogging.listener.osgi.cfg';
const example = (path) => ({ [path]: readFileSync(path.replace('etc/', 'etc/examples/'), 'utf8') });

/** Logs a last line and waits for it, so that all before it has come through. */
async function settle(agent) {
  const message = `settled ${Math.random()}`;
  agent.logger('test').error(message);
  await until(() => agent.events.some((event) => event.logMessage === message));
}

describe('the log listener', () => {
  const from = (agent, name) => agent.events.filter((event) => event.logSource['logger.name']?.startsWith(name));

  it('makes events of what was logged before and after its start, with secrets masked', async () => {
    const agent = await startAgent(agentHome({ 'agent.buffer.jms.password': 'hunter22' }, example(LOG_CFG)));
    agent.logger('app').warn({ CorrelationID: 'c1', tried: 'hunter22' }, 'login with hunter22');
    await settle(agent);
    expect(agent.events[0].logMessage).to.match(/started/);
    expect(from(agent, 'app')[0]).to.include({ eventType: 'LOGEvent', severity: 'WARN', correlationId: 'c1' });
    expect(JSON.stringify(agent.events)).to.include('login with').and.not.include('hunter22');
  });

  it('follows its level and its lists of loggers', async () => {
    const settings = { level: 'warn', 'loggers.exclude': 'app.noisy', 'loggers.audit': 'app.pay' };
    const agent = await startAgent(agentHome({}, { [LOG_CFG]: settings }));
    agent.logger('app').info('low');
    for (const name of ['app.noisy.deep', 'app.noisyish', 'app.pay-eu']) agent.logger(name).warn(name);
    await until(() => from(agent, 'app').length === 2);
    expect(from(agent, 'app').map((event) => `${event.logMessage} ${event.audit}`)).to.have.members([
      'app.noisyish false',
      'app.pay-eu true',
    ]);
  });

  it('doubles nothing when it is reloaded, or turned off and on', async () => {
    const agent = await startAgent(agentHome({}, { [LOG_CFG]: { level: 'info' } }));
    for (const [index, settings] of [{ level: 'debug' }, undefined, { level: 'info' }].entries()) {
      agent.logger('app').info(String(index));
      if (settings) agent.home.write(LOG_CFG, settings);
      else agent.home.remove(LOG_CFG);
      await agent.refresh();
    }
    await settle(agent);
    expect(pluck(from(agent, 'app'), 'logMessage')).to.eql(['0', '1', '2']);
  });

  it('does not feed on what routes log about its own events', async () => {
    const files = routes({
      early: `async (event) => { await null; ctx.log.info('saw ' + event.logMessage); await ctx.send('aside', { ...event }); }`,
      aside: `() => ctx.log.info('saw a copy')`,
      late: `(event) => { ctx.log.info('saw it late'); }`,
    });
    const settings = {
      'agent.receiver.custom.routeid.default': 'early',
      'agent.processing.custom.routeid.default': 'late',
    };
    const agent = await startAgent(agentHome(settings, { ...files, ...example(LOG_CFG) }));
    await agent.receive([{ logMessage: 'a guest' }]);
    await settle(agent);
    await settle(agent);
    expect(pluck(from(agent, 'routes'), 'logMessage')).to.eql(['saw a guest', 'saw a copy', 'saw it late']);
  });

  for (const { reason, rate, most } of [
    { reason: 'listener full', rate: 100_000, most: 10_000 },
    { reason: 'rate limit', rate: 30, most: 100 },
  ]) {
    it(`drops and counts a flood (${reason})`, async () => {
      const agent = await startAgent(agentHome({}, { [LOG_CFG]: { 'rate.max': rate } }));
      await settle(agent);
      for (const number of upTo(most + 100)) agent.logger('app').info(String(number));
      const dropped = () => agent.admin.meters().find(({ labels }) => labels.reason === reason).value;
      await until(() => from(agent, 'app').length + dropped() === most + 100);
      expect(from(agent, 'app').length).to.be.within(1, most);
    });
  }
});

describe('the lifecycle listener', () => {
  const changes = (agent) =>
    agent.events.map(({ customInfo: { topic, action, name } }) => `${topic} ${action} ${name}`);

  it('records bundles, settings and refusals as numbered audit events, with secrets masked', async () => {
    const agent = await startAgent(agentHome({ 'event.add.logSource.a': 1 }, example(OSGI_CFG)));
    agent.home.write(...Object.entries(routes({ a: '() => {}' }, 'mine'))[0]);
    await agent.refresh();
    await agent.configure({ 'agent.buffer.jms.password': 'hunter22', 'agent.buffer.max': '2GB' });
    await agent.configure({ 'agent.buffer.max': 'lots' });
    await until(() => changes(agent).includes('config refused org.talend.eventlogging.agent'));
    expect(changes(agent)).to.include.members([
      'config started org.talend.eventlogging.agent',
      'container started keelson',
      'bundle installed mine',
    ]);
    const update = agent.events.find((event) => event.customInfo.action === 'updated');
    expect(update).to.include({ category: 'osgi', eventType: 'OSGiEvent' });
    expect(update.customInfo.set)
      .to.include({ 'agent.buffer.max': '2GB' })
      .and.have.property('agent.buffer.jms.password');
    expect(update.customInfo.unset).to.eql(['event.add.logSource.a']);
    expect(JSON.stringify(agent.events)).to.not.include('hunter22');
    expect(pluck(agent.events, 'auditSequenceNo')).to.eql(upTo(agent.events.length));
  });

  it('records that it is narrowed and turned off', async () => {
    const agent = await startAgent(agentHome({}, example(OSGI_CFG)));
    agent.home.write(OSGI_CFG, { topics: 'container' });
    await agent.refresh();
    agent.home.remove(OSGI_CFG);
    await agent.refresh();
    await until(() => changes(agent).at(-1) === 'config removed org.talend.eventlogging.listener.osgi');
    expect(changes(agent).at(-2)).to.equal('config updated org.talend.eventlogging.listener.osgi');
  });

  it('records a stop', async () => {
    const first = await startAgent(agentHome({}, example(OSGI_CFG)), { collects: false });
    await first.stop();
    const second = await startAgent(first.home);
    await until(() => changes(second).includes('container stopped keelson'));
  });
});
