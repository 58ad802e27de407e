import { renameSync, utimesSync } from 'node:fs';
import { csv, realWorkflow } from './support.ts';

const FOLDER = 'data/components/workflow.collection-calls';
/** As release 0.1.0 wrote them with `after = ignore`, for `csv(1, 2, 'bad')` in a.csv and `csv(9)` in b.csv. */
const STATE = `{"version":1,"value":{"batchCount":2,"records":3,"cancelled":1,"cancelledInRow":0,"unfinished":[{"name":"a.csv","count":2,"fields":"30drgEa0oe7Ce8ooFjdZgXSTHBLyEN9II0SWX2jiags","text":"tJZrJDslITgTrYqpppaXabfwegIUJlb-kjLZqPZ4wSw","likeness":{"records":["WJUrqnDQ","_6YskRQT"],"rounded":["WJUrqnDQ","_6YskRQT"],"hasExponents":false,"columns":["yme6PNao","c6HH9XBu"]},"last":"qGmMVoAfFluoqN0zJ7VZMy"}],"again":[],"moved":[]},"crc32":2961578523}`;
const HISTORY =
  'collected files, version 1\nFTlXN3jHJM3PmQ4DNTx9rI 1799080950923\nUahS5jTCTeD3fyFkV26Hew 1799080950957';

describe('the ledger of release 0.1.0', () => {
  it('resumes its cancelled file, and knows its collected one, also after a rename', async () => {
    const scene = await realWorkflow({ after: 'ignore' });
    const { home } = scene;
    await scene.running.stop();
    home.write(`${FOLDER}/state.json`, STATE);
    home.write(`${FOLDER}/collected.log`, HISTORY);
    home.write('in/a.csv', csv(1, 2, 3));
    home.write('in/b.csv', csv(9));
    utimesSync(home.path('in/b.csv'), 1000, 1000);
    await scene.start();
    await scene.delivers([3]);
    renameSync(home.path('in/b.csv'), home.path('in/c.csv'));
    home.write('in/d.csv', csv(4));
    await scene.delivers([3, 4]);
  });
});
