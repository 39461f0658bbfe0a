/** Pages through messages without taking them. It asks only when told to, so that what is being read stays put. */
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { exchangeName } from '../../client/actions.ts';
import { deathOf, isCutShort } from '../../client/describe.ts';
import { bytes } from '../../client/format.ts';
import type { MessageJson, MessagesJson } from '../../http/shapes.ts';
import { refresh, usePoll } from '../state/poll.ts';
import { hexDump, indentJson } from './body.ts';
import { Badge, Card, Empty, Facts, Loaded } from './layout.tsx';
import { Name, Pairs } from './names.tsx';
import { Pager } from './table.tsx';

const PAGE_MESSAGES = 20;
const SHOWN_BYTES = 32 * 1024;
const PREVIEW_CHARACTERS = 200;

interface BrowserProps<M> {
  title: string;
  route: string;
  empty: string;
  /** Names a message at the start of its row. */
  label: (message: M) => string;
  when: (message: M) => string;
  actions?: (message: M) => ComponentChildren;
  children?: ComponentChildren;
}

export function Browser<M extends MessageJson & { arrived_at: number }>({
  title,
  route,
  empty,
  children,
  ...row
}: BrowserProps<M>) {
  const [page, setPage] = useState(1);
  const query = { offset: (page - 1) * PAGE_MESSAGES, count: PAGE_MESSAGES, truncate: SHOWN_BYTES };
  const polled = usePoll<MessagesJson<M>>(route, query, false);
  const aside = (
    <div class="buttons">
      {children}
      <button type="button" onClick={refresh}>
        Refresh
      </button>
    </div>
  );
  return (
    <Card title={title} aside={aside}>
      <Loaded from={polled}>
        {({ messages, total }) => (
          <>
            {messages.length === 0 && <Empty>{total === 0 ? empty : 'There are no messages this far along.'}</Empty>}
            {messages.map((message) => (
              <Message key={`${row.label(message)} ${message.arrived_at}`} message={message} {...row} />
            ))}
            <Pager page={page} size={PAGE_MESSAGES} total={total} onPage={setPage} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Message<M extends MessageJson>({
  message,
  label,
  when,
  actions,
}: { message: M } & Pick<BrowserProps<M>, 'label' | 'when' | 'actions'>) {
  const [isOpen, setOpen] = useState(false);
  const death = deathOf(message);
  const isText = message.payload_encoding === 'string';
  return (
    <details class="message" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="muted">{label(message)}</span>
        <Name text={message.routing_key} />
        <code class={isText ? '' : 'muted'}>{isText ? message.payload.slice(0, PREVIEW_CHARACTERS) : 'binary'}</code>
        <span class="badges">
          {death && (
            <Badge tone="warn">
              <Name text={death} />
            </Badge>
          )}
          {message.redelivered && <Badge>redelivered</Badge>}
        </span>
        <span class="muted right">{bytes(message.payload_bytes)}</span>
        <span class="muted right">{when(message)}</span>
      </summary>
      {isOpen && <Contents message={message}>{actions?.(message)}</Contents>}
    </details>
  );
}

function Contents({ message, children }: { message: MessageJson; children: ComponentChildren }) {
  const { headers, ...properties } = message.properties;
  const { payload } = message;
  const indented = message.payload_encoding === 'string' ? indentJson(payload) : undefined;
  const [isRaw, setRaw] = useState(false);
  const body = message.payload_encoding === 'base64' ? hexDump(atob(payload)) : isRaw ? payload : (indented ?? payload);
  return (
    <div class="contents">
      <Facts
        of={{
          Exchange: <Name text={exchangeName(message.exchange)} />,
          'Routing key': <bdi>{message.routing_key}</bdi>,
          Properties: <Pairs of={properties} />,
          Headers: <Pairs of={Object(headers)} />,
        }}
      />
      <div>
        <pre>{body || <span class="faint">empty</span>}</pre>
        <div class="buttons">
          {isCutShort(message) && <span class="muted">The first {bytes(SHOWN_BYTES)} are shown.</span>}
          {indented && (
            <button type="button" class="small" aria-pressed={isRaw} onClick={() => setRaw(!isRaw)}>
              As sent
            </button>
          )}
          {children}
        </div>
      </div>
    </div>
  );
}
