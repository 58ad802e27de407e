import { expect } from 'chai';
import { refusal, through } from './support.ts';

const edit = async (settings, record) => (await through('edit', settings, [record]))[0];

describe('the edit step', () => {
  it('renames, sets, removes and then keeps only some, whatever the order in its file', async () => {
    const settings = 'only = b, line, gone\nremove = gone\nset.line = {b} at {host:-nowhere}\nrename.a = b';
    expect(await edit(settings, { a: 1, gone: 2, other: 3 })).to.eql({ b: 1, line: '1 at nowhere' });
  });

  it('moves fields between the top level, the two maps and maps within', async () => {
    const settings = {
      'rename.zone': 'region',
      'rename.user.id': 'customInfo.userId',
      'rename.n': 'order.count',
      'rename.src': 'source.ip',
      'rename.lines.sku': 'skus',
      'rename.absent': 'kept',
    };
    const record = {
      customInfo: { zone: 'eu' },
      user: { id: 7, name: 'bob' },
      n: 2,
      order: { id: 1 },
      src: '::1',
      lines: [{ sku: 'a' }, { sku: 'b' }],
      kept: true,
    };
    expect(await edit(settings, record)).to.eql({
      region: 'eu',
      customInfo: { userId: 7 },
      user: { name: 'bob' },
      order: { id: 1, count: 2 },
      'source.ip': '::1',
      lines: [{}, {}],
      skus: ['a', 'b'],
      kept: true,
    });
  });

  it('moves a whole map', async () => {
    expect(await edit('rename.customInfo = extra', { customInfo: { a: 1 } })).to.eql({ extra: { a: 1 } });
    expect(await edit('rename.extra = customInfo', { extra: { a: 1 }, customInfo: { b: 2 } })).to.eql({
      customInfo: { a: 1, b: 2 },
    });
  });

  it('takes a short form only in a record without a field of that name', async () => {
    const records = [{ message: 'own', logMessage: 'line' }, { logMessage: 'line' }];
    expect(await through('edit', 'remove = message', records)).to.eql([{ logMessage: 'line' }, {}]);
    expect(await through('edit', 'rename.message = logMessage', records)).to.eql([
      { logMessage: 'own' },
      { logMessage: 'line' },
    ]);
  });

  it('removes a name in any case and in both maps', async () => {
    const record = { Password: 1, customInfo: { password: 2, a: 3 }, users: [{ pin: 1, id: 2 }], logSource: { b: 4 } };
    expect(await edit('remove = password, users.pin, logSource', record)).to.eql({
      customInfo: { a: 3 },
      users: [{ id: 2 }],
    });
  });

  it('keeps only what is named, with the maps around it', async () => {
    const record = {
      logMessage: 'm',
      x: 1,
      user: { id: 1, name: 'n' },
      logSource: { 'host.name': 'h', y: 1 },
      customInfo: { z: 1 },
    };
    expect(await edit('only = message, host, user.id, customInfo', record)).to.eql({
      logMessage: 'm',
      user: { id: 1 },
      logSource: { 'host.name': 'h' },
      customInfo: { z: 1 },
    });
  });

  it('places a mistake in a template, and needs something to do', async () => {
    expect(await refusal('edit', '\nset.day = on {time:yyyy-qq}')).to.match(/etc\/route\.edit-it\.cfg:2:20/);
    expect(await refusal('edit', 'when = a')).to.contain('set one of');
  });

  it('sets a text aside that is to take the place of one of the two maps', async () => {
    expect(await through('edit', { 'rename.from': 'logSource' }, [{ from: 'x', logSource: { a: 1 } }])).to.eql([
      { logSource: { a: 1 }, customInfo: { logSource: 'x' } },
    ]);
  });
});
