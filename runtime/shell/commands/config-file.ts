// One cfg file as the config: commands see and change it.
import { existsSync } from 'node:fs';
import { realpath, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../common/errors.js';
import { parseConfigFile, readConfigText, type ConfigFile } from '../../config/config-file.js';
import { describeSettings, maskedEntries, type SettingDescription } from '../../config/describe.js';
import { formatDiagnostic } from '../../config/diagnostic.js';
import { editConfigFile, editConfigText, type ConfigChanges } from '../../config/edit.js';
import { Fields } from '../../config/fields.js';
import { bindComponent, schemaToShow } from '../../container/lifecycle/binding.js';
import type { CommandCall, CommandParameter, LineSoFar } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { describeStartFailure, type StartFailure } from '../../container/lifecycle/start-failure.js';
import { writeAtomically } from '../../storage/files.js';
import { configIdOf, meantFile, readerOf, readersOf } from '../pids.js';
import type { Session } from '../session.js';
import { missingRoutes, noSuchRoute } from './route.js';
import { inTurn } from './bundle-files.js';

/** A file as it would be with some changes. */
export class ConfigView {
  readonly fields: Fields;
  readonly settings: SettingDescription[];
  /** With secrets masked. */
  readonly shown: { key: string; value: string }[];

  private constructor(
    container: Container,
    readonly path: string,
    /** Without the changes. Left out if there is no file yet. */
    readonly text: string | undefined,
    readonly file: ConfigFile,
  ) {
    const component = readerOf(container, file.id)?.component;
    const schema = component && schemaToShow(container.kernel, component, file);
    this.fields = new Fields(schema);
    this.settings = schema ? describeSettings(schema) : [];
    this.shown = maskedEntries(file, schema);
  }

  static async of(container: Container, id: string, changes: ConfigChanges = new Map()): Promise<ConfigView> {
    const path = pathOf(container, id);
    const text = existsSync(path) ? await readConfigText(path) : undefined;
    return new ConfigView(container, path, text, parseConfigFile(path, editConfigText(text ?? '', changes)));
  }

  /** The entry that counts for a key, however the file spells it; or -1. */
  indexOf(key: string): number {
    return this.file.entries.findLastIndex((entry) => this.fields.identify(entry.key) === this.fields.identify(key));
  }

  settingFor(key: string): SettingDescription | undefined {
    const known = this.fields.match(key)?.field.key;
    return this.settings.find((setting) => setting.key === known);
  }
}

export function pathOf({ deployer, kernel }: Container, id: string): string {
  return deployer.configs.singleton(id)?.path ?? join(kernel.home.etc, `${id}.cfg`);
}

/** The file that `-p` names, or else the one that is being edited. */
export async function targetOf(session: Session, pid: unknown) {
  const { container } = session.host;
  const draft = typeof pid === 'string' ? undefined : session.draft;
  const id = typeof pid === 'string' ? configIdOf(container, pid) : draft?.id;
  if (id === undefined) throw new Error('no configuration is being edited: use -p PID, or config:edit first');
  return { id, draft, view: await ConfigView.of(container, id, draft?.changes) };
}

export function pidParameter(container: Container, usage: string, description: string): CommandParameter {
  const complete = () => [
    ...container.deployer.configs.all().map(({ id }) => id),
    ...readersOf(container).map(({ component: { pid, instances } }) => (instances ? `${pid}-` : pid)),
  ];
  return { usage, description, complete };
}

export function keyParameter(session: Session, among: 'known' | 'present'): CommandParameter {
  async function complete({ options }: LineSoFar) {
    const { view } = await targetOf(session, options.pid);
    const known = among === 'known' ? view.settings.map(({ key }) => key.split('*')[0]) : [];
    return [...view.shown.map(({ key }) => key), ...known];
  }
  return { usage: '<key>', description: 'The key, in any letter case.', complete };
}

/** Throws for a file that does not exist and whose name looks like a slip. */
export function refuseMistypedPid(container: Container, id: string): void {
  const meant = readerOf(container, id) || existsSync(pathOf(container, id)) ? '' : meantFile(container, id);
  if (meant) throw new Error(`no bundle would read etc/${id}.cfg${meant}`);
}

/** Writes the changes and waits for their effect. What the schema or the component refuses leaves the file as it was. */
export function saveChanges(
  container: Container,
  id: string,
  changes: ConfigChanges,
  call: CommandCall,
): Promise<void> {
  return inTurn(async () => {
    const { path, text, file } = await ConfigView.of(container, id, changes);
    const refusal = (reason: string) => new Error(`${file.label} was not changed\n${reason}`);
    const reader = readerOf(container, id);
    if (file.entries.length === 0 && changes.size > 0) {
      throw refusal(`the edit leaves no settings; config:delete ${id} removes the file`);
    }
    refuseMistypedPid(container, id);
    let warnings = [`${file.label} is not read by any bundle`];
    try {
      if (reader) warnings = bindComponent(container.kernel, reader.component, file).warnings.map(formatDiagnostic);
    } catch (error) {
      throw refusal(messageOf(error));
    }

    const failedBefore = failureOf(container, id) !== undefined;
    const missingBefore = missingRoutes(container);
    await editConfigFile(path, changes);
    await container.deployer.refresh();
    const failure = failureOf(container, id);
    if (failure?.kind === 'waiting') warnings.push(`${id} is ${describeStartFailure(failure)}`);
    else if (failure && failedBefore) throw new Error(`${file.label} was saved, but ${describeStartFailure(failure)}`);
    else if (failure) {
      await restore(path, text);
      await container.deployer.refresh();
      throw refusal(describeStartFailure(failure));
    }
    for (const route of missingRoutes(container).filter((other) => !missingBefore.includes(other))) {
      warnings.push(`Records will wait, since ${noSuchRoute(container, route).message}`);
    }
    for (const warning of warnings) call.print(container.kernel.logBook.mask(warning), 'warning');
  });
}

function failureOf({ deployer }: Container, id: string): StartFailure | undefined {
  return deployer.bundles.slots().find(({ wanted }) => wanted.entry?.id === id)?.startFailure;
}

async function restore(path: string, text: string | undefined): Promise<void> {
  if (text === undefined) await rm(path);
  else await writeAtomically(await realpath(path), text, (await stat(path)).mode & 0o7777);
}
