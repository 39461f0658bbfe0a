import { encodeSnapshot } from '../../catalog/journal.ts';
import { firstUserChange } from '../../catalog/seed.ts';
import { StartupError } from '../../config/startup-error.ts';
import { localDisk, replaceFile } from '../../storage/disk.ts';
import { type FolderOptions, say, settingsOf } from '../folder-command.ts';
import { CatalogSurvey } from './catalog-survey.ts';
import { withStoppedFolder } from './folder-survey.ts';

/** The way back in for an operator whom no administrator's password lets in. Gives the exit code. */
export async function resetAdmin(options: FolderOptions): Promise<number> {
  const settings = settingsOf(options);
  const { dataDir, defaultUser } = settings;
  await withStoppedFolder(dataDir, async () => {
    const survey = new CatalogSurvey(localDisk, dataDir, settings);
    if (survey.damage.length > 0) throw new StartupError(`${survey.damage[0].text}: run leveret store repair first`);
    survey.catalog.apply(firstUserChange(settings));
    await replaceFile(localDisk, survey.path, encodeSnapshot(survey.snapshot()));
  });
  say(`'${defaultUser}' is now an administrator, with the password of auth.default_password`);
  return 0;
}
