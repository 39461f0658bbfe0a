import { type Credentials, isLoginValid } from '../auth/login.ts';
import type { Vhost } from '../catalog/entities.ts';
import { AmqpError } from '../codec/errors.ts';
import {
  booleanField,
  decodeTable,
  encodeTable,
  type FieldTable,
  tableField,
  textField,
  textOf,
} from '../codec/field-table.ts';
import { FRAME_MIN_BYTES } from '../codec/frames.ts';
import type { Method, MethodOf } from '../codec/methods.ts';
import { version } from '../config/version.ts';
import type { WorkerContext } from '../transport/context.ts';

const MAX_PROPERTIES_BYTES = 16 * 1024;

const CAPABILITIES = [
  'publisher_confirms',
  'exchange_exchange_bindings',
  'basic.nack',
  'consumer_cancel_notify',
  'connection.blocked',
  'consumer_priorities',
  'authentication_failure_close',
  'per_consumer_qos',
  'direct_reply_to',
];

const MECHANISMS = new Map<string, (response: Uint8Array) => Credentials | undefined>([
  [
    'PLAIN',
    (response) => {
      const userStart = response.indexOf(0) + 1;
      const userEnd = response.indexOf(0, userStart);
      if (userEnd < 0) return undefined;
      return {
        user: Buffer.from(response.subarray(userStart, userEnd)).toString(),
        password: response.subarray(userEnd + 1),
      };
    },
  ],
  [
    'AMQPLAIN',
    (response) => {
      const table = decodeTable(response);
      const [user, password] = [textOf(table.get('LOGIN')), table.get('PASSWORD')];
      return user !== undefined && password?.type === 'S' ? { user, password: password.value } : undefined;
    },
  ],
]);

/** Who is connected, and what its library expects. */
export interface Client {
  readonly user: string;
  readonly mechanism: string;
  /** An encoded table. It is empty if the client's was too large to keep. */
  readonly properties: Uint8Array;
  readonly wantsCancelNotices: boolean;
  readonly wantsBlockedNotices: boolean;
  /**
   * Celery's library raises a running consumer's limit with `global=false` unless the server calls itself RabbitMQ,
   * and stalls if that only counts for later consumers.
   */
  readonly expectsLiveQos: boolean;
}

export interface Tuning {
  readonly channelMax: number;
  readonly frameMax: number;
  readonly heartbeatSeconds: number;
}

function hasCapability(properties: FieldTable, name: string): boolean {
  const capabilities = properties.get('capabilities');
  return capabilities?.type === 'F' && capabilities.value.get(name)?.value === true;
}

/** 0 means no limit, on either side. A client that sets none gets the server's. */
function negotiate(name: string, wanted: number, least: number, most: number): number {
  if (wanted === 0) return most;
  if (wanted >= least && wanted <= most) return wanted;
  const bound =
    wanted < least
      ? `lower than the minimum allowed value (${least})`
      : `higher than the maximum allowed value (${most})`;
  throw new AmqpError('NOT_ALLOWED', `negotiated ${name} = ${wanted} is ${bound}`);
}

/** The steps from `connection.start` to `connection.open-ok`. Any mistake throws an error that ends the connection. */
export class Handshake {
  client: Client | undefined;
  tuning: Tuning | undefined;
  vhost: Vhost | undefined;
  /** False once the client is known to expect a failed login to end in a plain disconnect. */
  explainsFailure = true;

  constructor(
    private readonly worker: WorkerContext,
    private readonly remoteAddress: string,
  ) {}

  start(): Method {
    const capabilities = new Map(CAPABILITIES.map((name) => [name, booleanField(true)]));
    const serverProperties: FieldTable = new Map([
      ['capabilities', tableField(capabilities)],
      ['cluster_name', textField(this.worker.settings.nodeName)],
      ['platform', textField(`Node.js ${process.versions.node}`)],
      ['product', textField('Leveret')],
      ['version', textField(version)],
    ]);
    const mechanisms = Buffer.from([...MECHANISMS.keys()].join(' '));
    const locales = Buffer.from('en_US');
    return { name: 'connection.start', versionMajor: 0, versionMinor: 9, serverProperties, mechanisms, locales };
  }

  /** Returns the answer, if the step has one. */
  step(method: Method): Method | undefined {
    const expected = !this.client ? 'connection.start-ok' : !this.tuning ? 'connection.tune-ok' : 'connection.open';
    if (method.name !== expected)
      throw new AmqpError('COMMAND_INVALID', `expected '${expected}', got '${method.name}'`);
    if (method.name === 'connection.start-ok') return this.logIn(method);
    if (method.name === 'connection.open') return this.open(method);
    const { settings } = this.worker;
    this.tuning = {
      channelMax: negotiate('channel_max', method.channelMax, 1, settings.channelMax || 0xffff),
      frameMax: negotiate('frame_max', method.frameMax, FRAME_MIN_BYTES, settings.frameMax),
      heartbeatSeconds: method.heartbeat,
    };
    return undefined;
  }

  private logIn({ clientProperties, mechanism, response }: MethodOf<'connection.start-ok'>): Method {
    const read = MECHANISMS.get(mechanism);
    if (read === undefined) throw new AmqpError('COMMAND_INVALID', `unknown authentication mechanism '${mechanism}'`);
    const credentials = read(response);
    if (credentials === undefined || !isLoginValid(credentials, this.remoteAddress)) {
      this.explainsFailure = hasCapability(clientProperties, 'authentication_failure_close');
      const detail = `Login was refused using authentication mechanism ${mechanism}. The user guest connects from loopback only.`;
      throw new AmqpError('ACCESS_REFUSED', detail);
    }
    const properties = encodeTable(clientProperties);
    this.client = {
      user: credentials.user,
      mechanism,
      properties: new Uint8Array(properties.length > MAX_PROPERTIES_BYTES ? [] : properties),
      wantsCancelNotices: hasCapability(clientProperties, 'consumer_cancel_notify'),
      wantsBlockedNotices: hasCapability(clientProperties, 'connection.blocked'),
      expectsLiveQos: textOf(clientProperties.get('product')) === 'py-amqp',
    };
    const { channelMax, frameMax, heartbeatSeconds } = this.worker.settings;
    return { name: 'connection.tune', channelMax, frameMax, heartbeat: heartbeatSeconds };
  }

  private open({ virtualHost }: MethodOf<'connection.open'>): Method {
    const { maxConnections } = this.worker.settings;
    if (this.worker.connectionCount() > maxConnections) {
      throw new AmqpError('NOT_ALLOWED', `connection refused: node connection limit (${maxConnections}) is reached`);
    }
    this.vhost = this.worker.catalog.vhosts.get(virtualHost);
    if (this.vhost === undefined) throw new AmqpError('NOT_ALLOWED', `vhost ${virtualHost} not found`);
    return { name: 'connection.open-ok' };
  }
}
