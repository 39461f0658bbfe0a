import { goTo } from '../state/place.ts';
import type { Action } from './action.tsx';

interface Deletion {
  /** Such as "queue orders". */
  readonly what: string;
  readonly route: string;
  readonly consequence: string;
  /** The listing to go to, if the page is about what is deleted. */
  readonly leaveFor?: string;
}

export const deletion = ({ what, route, consequence, leaveFor }: Deletion): Action => ({
  label: 'Delete',
  title: `Delete ${what}`,
  text: consequence,
  isDangerous: true,
  async run(api) {
    await api.send('DELETE', route);
    if (leaveFor !== undefined) goTo(leaveFor);
    return `Deleted ${what}`;
  },
});
