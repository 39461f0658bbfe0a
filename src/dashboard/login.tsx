import { useEffect, useRef, useState } from 'preact/hooks';
import { Answers } from './parts/fields.tsx';
import { Notice } from './parts/layout.tsx';
import { farewell, logIn } from './state/session.ts';

export function Login() {
  const [error, setError] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const first = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = 'Log in · Leveret';
    first.current?.focus();
  }, []);

  async function submit(answers: Answers): Promise<void> {
    if (isBusy) return;
    setBusy(true);
    setError(undefined);
    await logIn(answers.text('user'), answers.text('password')).catch((failure: Error) => setError(failure.message));
    setBusy(false);
  }

  return (
    <main class="login">
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault();
          void submit(new Answers(event.currentTarget));
        }}
      >
        <img src="icon.svg" alt="" width="48" height="48" />
        <h1>Log in to Leveret</h1>
        {farewell.value && !error && <Notice tone="warn">{farewell.value}</Notice>}
        <label class="field">
          User
          <input ref={first} type="text" name="user" autocomplete="username" autocapitalize="none" required />
        </label>
        <label class="field">
          Password
          <input type="password" name="password" autocomplete="current-password" required />
        </label>
        {error && <Notice>{error}</Notice>}
        <button type="submit" class="primary" aria-disabled={isBusy}>
          Log in
        </button>
      </form>
    </main>
  );
}
