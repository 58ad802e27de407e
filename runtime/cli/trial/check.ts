import { counted } from '../../common/words.js';
import type { Home } from '../../container/home.js';
import { findingsOf } from '../../shell/check/findings.js';
import { describePaths } from '../../shell/check/route-map.js';
import { outputTo, printTo } from '../../shell/output.js';
import { withTrial } from './trial.js';

export function check(home: Home): Promise<number> {
  return withTrial(home, async (container) => {
    const { errors, warnings, routes } = await findingsOf(container);
    const output = outputTo(process.stdout);
    const paths = describePaths(routes);
    const { logBook } = container.kernel;
    if (paths.length > 0) printTo(output, logBook.mask(`${paths.join('\n')}\n`));
    for (const warning of warnings) printTo(output, logBook.mask(`warning: ${warning}`), 'warning');
    for (const error of errors) printTo(output, logBook.mask(`error: ${error}`), 'bad');
    const files = `${counted(container.configs().length, 'cfg file')} and ${counted(container.bundles().filter(({ shipped }) => !shipped).length, 'deployed bundle')}`;
    const verdict = `${counted(errors.length, 'error')}, ${counted(warnings.length, 'warning')}`;
    printTo(output, `Checked ${files}: ${verdict}`, errors.length > 0 ? 'bad' : 'good');
    return errors.length > 0 ? 1 : 0;
  });
}
