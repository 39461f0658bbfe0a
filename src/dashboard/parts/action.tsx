/** Every change goes through one dialog: it asks, sends, shows a refusal in place, and reports success. */
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Api } from '../../client/api.ts';
import { Cell, useCell } from '../state/cell.ts';
import { refresh } from '../state/poll.ts';
import { actor } from '../state/session.ts';
import { Answers, type Field, FieldInput } from './fields.tsx';
import { Icon } from './icon.tsx';
import { Notice } from './layout.tsx';

export interface Action {
  /** On the button that opens the dialog. */
  readonly label: string;
  readonly title: string;
  /** On the button that does it, if not `label`. */
  readonly verb?: string;
  readonly text?: string;
  readonly fields?: Field[];
  readonly isDangerous?: boolean;
  /** Gives what to tell the user. */
  readonly run: (api: Api, answers: Answers) => Promise<string>;
}

const current = new Cell<Action | undefined>(undefined);
const outcome = new Cell<{ text: string } | undefined>(undefined);

export function ActionButton({ action, look }: { action: Action; look?: 'primary' | 'small' }) {
  const open = () => {
    current.value = action;
  };
  return (
    <button
      type="button"
      class={`${look ?? ''} ${action.isDangerous ? 'danger' : ''}`}
      title={action.title}
      onClick={open}
    >
      {look === 'primary' && <Icon name="plus" />}
      {action.label}
    </button>
  );
}

export function RowActions({ actions }: { actions: Action[] }) {
  return (
    <div class="buttons">
      {actions.map((action) => (
        <ActionButton key={action.label} action={action} look="small" />
      ))}
    </div>
  );
}

/** An outcome of several lines stays until it is dismissed. */
const OUTCOME_SHOWN_MS = 6000;

export function ActionHost() {
  const action = useCell(current);
  const told = useCell(outcome);
  const isReport = told?.text.includes('\n');
  const dismiss = () => {
    outcome.value = undefined;
  };
  useEffect(() => {
    if (isReport) return;
    const timer = setTimeout(dismiss, OUTCOME_SHOWN_MS);
    return () => clearTimeout(timer);
  }, [told]);
  return (
    <>
      {action && <Dialog action={action} />}
      <output class="toast">
        {told?.text}
        {isReport && (
          <button type="button" class="small" onClick={dismiss}>
            Dismiss
          </button>
        )}
      </output>
    </>
  );
}

function Dialog({ action }: { action: Action }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const forget = () => {
    if (current.value === action) current.value = undefined;
  };
  useLayoutEffect(() => {
    dialog.current?.showModal();
    return forget;
  }, []);

  async function submit(form: HTMLFormElement): Promise<void> {
    if (isBusy) return;
    setBusy(true);
    setError(undefined);
    try {
      outcome.value = { text: await action.run(actor(), new Answers(form)) };
      dialog.current?.close();
    } catch (failure) {
      const { message } = failure as Error;
      if (dialog.current?.open) setError(message);
      else outcome.value = { text: `Failed: ${message}` };
    }
    setBusy(false);
    refresh();
  }

  return (
    <dialog ref={dialog} aria-labelledby="dialog-title" onClose={forget}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
      >
        <h2 id="dialog-title">{action.title}</h2>
        {action.text && <p class="muted">{action.text}</p>}
        {action.fields?.map((field) => (
          <FieldInput key={field.name} field={field} />
        ))}
        {error && <Notice>{error}</Notice>}
        <div class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class={action.isDangerous ? 'primary danger' : 'primary'} aria-disabled={isBusy}>
            {action.verb ?? action.label}
          </button>
        </div>
      </form>
    </dialog>
  );
}
