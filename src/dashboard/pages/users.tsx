import { addUser, changeUser } from '../../client/actions.ts';
import { path } from '../../client/api.ts';
import type { Permission, User } from '../../client/shapes.ts';
import { type Action, ActionButton } from '../parts/action.tsx';
import { deletion } from '../parts/deletion.ts';
import { type Answers, type Field, nameField } from '../parts/fields.tsx';
import { Badge, Card, Facts, Heading, Loaded } from '../parts/layout.tsx';
import { limitsAction } from '../parts/limits.ts';
import { Listing } from '../parts/listing.tsx';
import { Name, Pairs } from '../parts/names.tsx';
import { goTo } from '../state/place.ts';
import { usePoll } from '../state/poll.ts';
import { Permissions } from './permissions.tsx';

const tagsField = (tags: string[] = []): Field => ({
  name: 'tags',
  label: 'Tags',
  value: tags.join(', '),
  hint: 'To use the dashboard: management, policymaker, monitoring or administrator.',
});

const tagsIn = (answers: Answers): string[] => answers.text('tags').match(/[^\s,]+/g) ?? [];

const passwordFields = (isRequired: boolean): Field[] => [
  {
    name: 'password',
    label: 'Password',
    kind: 'password',
    isRequired,
    hint: isRequired ? undefined : 'Leave it empty for logins by certificate only.',
  },
  { name: 'again', label: 'Once more', kind: 'password', isRequired },
];

function passwordIn(answers: Answers): string | undefined {
  if (answers.text('password') !== answers.text('again')) throw new Error('The passwords differ.');
  return answers.text('password') || undefined;
}

const add: Action = {
  label: 'New user',
  title: 'Add a user',
  verb: 'Add',
  fields: [nameField, ...passwordFields(false), tagsField()],
  async run(api, answers) {
    const name = answers.text('name');
    await addUser(api, name, passwordIn(answers), tagsIn(answers));
    goTo('users', name);
    return `Added user ${name}`;
  },
};

const changePassword = ({ name }: User): Action => ({
  label: 'Password',
  title: `Change the password of ${name}`,
  verb: 'Save',
  fields: passwordFields(true),
  run: (api, answers) => changeUser(api, name, { password: passwordIn(answers) }).then(() => 'Password changed'),
});

const changeTags = ({ name, tags }: User): Action => ({
  label: 'Tags',
  title: `Change the tags of ${name}`,
  verb: 'Save',
  fields: [tagsField(tags)],
  run: (api, answers) => changeUser(api, name, { tags: tagsIn(answers) }).then(() => 'Tags saved'),
});

function Tags({ of }: { of: User }) {
  return (
    <span class="badges">
      {of.tags.map((tag) => (
        <Badge key={tag} tone={tag === 'administrator' ? 'accent' : 'plain'}>
          <Name text={tag} />
        </Badge>
      ))}
    </span>
  );
}

const loginOf = (user: User): string => (user.password_hash ? 'password' : 'certificate only');

export function UsersPage() {
  const permissions = usePoll<Permission[]>('permissions').data;
  const vhostsOf = ({ name }: User) =>
    permissions?.flatMap(({ user, vhost }) => (user === name ? [vhost] : [])).join(', ');
  return (
    <>
      <Heading title="Users">
        <ActionButton action={add} look="primary" />
      </Heading>
      <Listing<User>
        title="All users"
        from={usePoll('users')}
        keyOf={(user) => [user.name]}
        empty="No users."
        columns={[
          { title: 'Name', cell: ({ name }) => <Name text={name} to={['users', name]} /> },
          { title: 'Tags', cell: (user) => <Tags of={user} /> },
          {
            title: 'Vhosts',
            cell: (user) =>
              vhostsOf(user) === '' ? <Badge tone="warn">no access</Badge> : <Name text={vhostsOf(user) ?? ''} />,
          },
          { title: 'Logs in by', cell: loginOf },
          { title: 'Limits', cell: (user) => <Pairs of={user.limits} /> },
        ]}
      />
    </>
  );
}

export function UserPage({ name }: { name: string }) {
  const route = path`users/${name}`;
  const polled = usePoll<User>(route);
  const { data } = polled;
  return (
    <>
      <Heading title={name} parent="Users" about={data && <Tags of={data} />}>
        {data &&
          [
            changePassword(data),
            changeTags(data),
            limitsAction('user', name, ['max-connections', 'max-channels'], data.limits),
            deletion({
              what: `user ${name}`,
              route,
              consequence: "The user's connections are closed.",
              leaveFor: 'users',
            }),
          ].map((action) => <ActionButton key={action.label} action={action} />)}
      </Heading>
      <Loaded from={polled}>
        {(user) => (
          <>
            <Card title="Account">
              <Facts
                of={{
                  'Logs in by': loginOf(user),
                  Limits: <Pairs of={user.limits} />,
                }}
              />
            </Card>
            <Permissions user={name} />
          </>
        )}
      </Loaded>
    </>
  );
}
