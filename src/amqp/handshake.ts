import { Admission } from '../auth/admission.ts';
import { Grant } from '../auth/grant.ts';
import { type Credentials, mechanismsFor } from '../auth/sasl.ts';
import type { User } from '../catalog/users.ts';
import { AmqpError } from '../codec/errors.ts';
import { booleanField, encodeTable, type FieldTable, tableField, textField, textOf } from '../codec/field-table.ts';
import { FRAME_MIN_BYTES } from '../codec/frames.ts';
import type { Method, MethodOf } from '../codec/methods.ts';
import { version } from '../config/version.ts';
import type { WorkerContext } from '../transport/context.ts';
import type { Endpoints } from '../transport/endpoints.ts';

const MAX_PROPERTIES_BYTES = 16 * 1024;
/** Stands in for credentials that cannot be read, so that they are refused like any others. */
const NOBODY: Credentials = { user: '', password: new Uint8Array(0) };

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

function clientOf({ clientProperties, mechanism }: MethodOf<'connection.start-ok'>): Omit<Client, 'user'> {
  const properties = encodeTable(clientProperties);
  return {
    mechanism,
    properties: new Uint8Array(properties.length > MAX_PROPERTIES_BYTES ? [] : properties),
    wantsCancelNotices: hasCapability(clientProperties, 'consumer_cancel_notify'),
    wantsBlockedNotices: hasCapability(clientProperties, 'connection.blocked'),
    expectsLiveQos: textOf(clientProperties.get('product')) === 'py-amqp',
  };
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
  admission: Admission | undefined;
  /** True while the login is being checked on another thread. No further step may be taken meanwhile. */
  isWaiting = false;
  /** False once the client is known to expect a failed login to end in a plain disconnect. */
  explainsFailure = true;
  private user: User | undefined;
  private readonly mechanisms: ReturnType<typeof mechanismsFor>;

  /** `review` is for the admission. */
  constructor(
    private readonly worker: WorkerContext,
    private readonly endpoints: Endpoints,
    private readonly review: () => void,
  ) {
    this.mechanisms = mechanismsFor(endpoints.tls?.certificate?.name);
  }

  start(): Method {
    const capabilities = new Map(CAPABILITIES.map((name) => [name, booleanField(true)]));
    const serverProperties: FieldTable = new Map([
      ['capabilities', tableField(capabilities)],
      ['cluster_name', textField(this.worker.catalog.clusterName ?? this.worker.settings.nodeName)],
      ['platform', textField(`Node.js ${process.versions.node}`)],
      ['product', textField('Leveret')],
      ['version', textField(version)],
    ]);
    const mechanisms = Buffer.from([...this.mechanisms.keys()].join(' '));
    const locales = Buffer.from('en_US');
    return { name: 'connection.start', versionMajor: 0, versionMinor: 9, serverProperties, mechanisms, locales };
  }

  /** Returns the answer, if the step has one. */
  step(method: Method): Method | Promise<Method> | undefined {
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

  private logIn(method: MethodOf<'connection.start-ok'>): Method | Promise<Method> {
    const read = this.mechanisms.get(method.mechanism);
    if (read === undefined)
      throw new AmqpError('COMMAND_INVALID', `unknown authentication mechanism '${method.mechanism}'`);
    const { address, proxy } = this.endpoints;
    const user = this.worker.logins.logIn({ ...(read(method.response) ?? NOBODY), address, proxy });
    // The method's bytes may not outlive this call.
    const client = clientOf(method);
    const explainsRefusal = hasCapability(method.clientProperties, 'authentication_failure_close');
    if (!(user instanceof Promise)) return this.tune(user, client);
    this.isWaiting = true;
    return user.then((found) => {
      this.isWaiting = false;
      if (found !== undefined) return this.tune(found, client);
      this.explainsFailure = explainsRefusal;
      const detail = `Login was refused using authentication mechanism ${client.mechanism}. For details see the broker logfile.`;
      throw new AmqpError('ACCESS_REFUSED', detail);
    });
  }

  private tune(user: User, client: Omit<Client, 'user'>): Method {
    this.user = user;
    this.client = { user: user.name, ...client };
    const { channelMax, frameMax, heartbeatSeconds } = this.worker.settings;
    return { name: 'connection.tune', channelMax, frameMax, heartbeat: heartbeatSeconds };
  }

  private open({ virtualHost }: MethodOf<'connection.open'>): Method {
    const { worker } = this;
    const { maxConnections } = worker.settings;
    if (worker.connectionCount() > maxConnections) {
      throw new AmqpError('NOT_ALLOWED', `connection refused: node connection limit (${maxConnections}) is reached`);
    }
    const vhost = worker.catalog.vhosts.get(virtualHost);
    if (vhost === undefined) throw new AmqpError('NOT_ALLOWED', `vhost ${virtualHost} not found`);
    this.admission = new Admission(worker, new Grant(this.user as User, vhost), this.review);
    return { name: 'connection.open-ok' };
  }
}
