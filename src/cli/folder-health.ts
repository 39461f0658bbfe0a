import { asking } from '../node/admin-lines.ts';
import { callHolder } from '../node/folder-lock.ts';
import { type FolderOptions, settingsOf } from './folder-command.ts';

const ANSWER_MS = 10_000;

/** Asks over the socket in the data folder, which needs no login. */
export async function folderProblems(options: FolderOptions): Promise<string[]> {
  const folder = settingsOf(options).dataDir;
  const socket = await callHolder(folder);
  if (socket === undefined) return [`not running: no broker has ${folder}`];
  let silence = `not ready: the broker is starting or stopping, or a store command has ${folder}`;
  socket.setTimeout(ANSWER_MS, () => {
    silence = `not answering: the process that has ${folder} said nothing for ${ANSWER_MS / 1000} s`;
    socket.destroy();
  });
  const answer = await asking(socket)('health');
  socket.destroy();
  return answer?.problems ?? [silence];
}
