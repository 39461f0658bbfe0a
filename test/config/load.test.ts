import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { keys } from '../../src/config/keys.ts';
import { findDataDir, loadSettings, readSources, settle } from '../../src/config/load.ts';
import { StartupError } from '../../src/config/startup-error.ts';
import { GiB, KiB, MiB } from '../../src/config/units.ts';
import { scratchFolder } from '../node/scratch.ts';

const machine = { hostName: 'box', cores: 4, memoryBytes: 10 * GiB, openFiles: 1_000_000 };
const defaults = loadSettings({}, machine).settings;

function fileOf(content) {
  const file = join(scratchFolder(), 'a.toml');
  writeFileSync(file, content);
  return file;
}

const load = (toml, sources = {}, limits = {}) =>
  loadSettings({ file: fileOf(toml), ...sources }, { ...machine, ...limits }).settings;

/** A variable's text and its value, for each key whose default would not do as one. */
const SAMPLES = Object.fromEntries([
  ...keys.filter((key) => key.isPath).map(({ field }) => [field, ['x', resolve('x')]]),
  ...keys.filter((key) => key.isSecret).map(({ field }) => [field, [' a, b ', ' a, b ']]),
  ...keys.filter((key) => key.name.endsWith('_port')).map(({ field }) => [field, ['7', 7]]),
  ['heartbeatSeconds', ['7s', 7]],
  ['keyspaceFlags', ['g$', 3]],
  ['trustedProxies', ['10.0.0.0/8, ::1', ['10.0.0.0/8', '::1']]],
  ['allowedOrigins', ['HTTPS://App.example.com:443/,*', ['https://app.example.com', '*']]],
  ['loopbackUsers', ['[]', []]],
  ['redisAnnounce', ['a.example.com:6379', { host: 'a.example.com', port: 6379 }]],
  ['networkListen', ['[::]:0', { host: '::', port: 0 }]],
  [
    'networkLinks',
    [
      'a:1, 10.0.0.2:2',
      [
        { host: 'a', port: 1 },
        { host: '10.0.0.2', port: 2 },
      ],
    ],
  ],
  ['networkExclude', ['a.*,b.#', ['a.*', 'b.#']]],
  ...['networkName', 'clusterName', 'etcdUser'].map((field) => [field, ['x', 'x']]),
  ...['etcdUrls', 'networkEtcdUrls'].map((field) => [
    field,
    ['https://a:443/,http://[::1]:2', ['https://a:443', 'http://[::1]:2']],
  ]),
  ...['networkAdvertise', 'clusterListen', 'clusterAdvertise'].map((field) => [field, ['b:7', { host: 'b', port: 7 }]]),
  ['networkTls', ['TRUE', true]],
]);

describe('sources', () => {
  test('an empty file gives the defaults, as plain data', () => {
    expect(structuredClone(load(''))).toMatchObject({
      nodeName: 'box',
      dataDir: resolve('data'),
      bind: '127.0.0.1',
      amqpPort: 5672,
      httpPort: 15672,
      metricsPort: 15692,
      redisPort: undefined,
      workers: 4,
      logLevel: 'info',
      memoryBudgetBytes: 4 * GiB,
      arenaBytes: 256 * MiB,
      ringBytes: MiB,
      segmentBytes: 16 * MiB,
      socketCreditBytes: MiB,
      channelMax: 2047,
      frameMax: 131072,
      heartbeatSeconds: 60,
      maxConnections: 65536,
      maxMessageBytes: 128 * MiB,
      handshakeTimeoutMs: 10_000,
      consumerTimeoutMs: 1_800_000,
      subscriberHardLimitBytes: 32 * MiB,
      subscriberSoftLimitBytes: 8 * MiB,
      subscriberSoftLimitMs: 60_000,
      slowSubscriberPauseMs: 0,
      keyspaceFlags: 0,
      websocketPort: undefined,
      trustedProxies: [],
      allowedOrigins: [],
      loopbackUsers: ['guest'],
      networkListen: undefined,
      networkMaxHops: 16,
      networkInclude: ['#'],
    });
  });

  test('flags beat variables, which beat the file', () => {
    const env = { LEVERET_WORKERS: '2', LEVERET_AMQP_PORT: '2', LEVERET_BIND: '' };
    expect(load('workers = 1\namqp_port = 1\nbind = "::"', { env, flags: { workers: '3' } })).toMatchObject({
      workers: 3,
      amqpPort: 2,
      bind: '::',
    });
  });

  test.each(keys)('$variable sets $path', ({ variable, field }) => {
    const needed = `websocket_port = 1
      tls = { cert = "c", key = "k", ca = "a" }
      network = { secret = "s", listen = "a:1", name = "n", advertise = "a:1" }
      cluster = { secret = "s", listen = "a:2", name = "n", etcd = ["http://a:3"] }
      etcd = { user = "u", password = "p", cert = "c", key = "k" }`;
    const [text, expected] = SAMPLES[field] ?? [String(defaults[field]), defaults[field]];
    const choices = readSources({ file: fileOf(needed), env: { [variable]: text } });
    expect(settle(choices, machine).settings[field]).toEqual(expected);
    expect(choices.origins[field]).toBe(variable);
  });

  test.each(keys.filter((key) => !key.isSecret))('a bad $variable is named', ({ variable }) => {
    expect(() => load('', { env: { [variable]: '\u0001' } })).toThrow(`${variable} = `);
  });

  test('a relative data folder starts at the file only when the file gives it', () => {
    const file = fileOf('data_dir = "store"');
    expect(loadSettings({ file }, machine).settings.dataDir).toBe(resolve(file, '../store'));
    expect(loadSettings({ file, flags: { dataDir: 'x' } }, machine).settings.dataDir).toBe(resolve('x'));
  });

  test("the data folder is found without the broker's secrets", () => {
    const file = fileOf('data_dir = "store"\nauth.default_user = "admin"');
    expect(findDataDir({ file })).toBe(resolve(file, '../store'));
    expect(() => findDataDir({ file: fileOf('data_dri = "store"') })).toThrow('write data_dir');
  });

  test('a file saved with a byte order mark and CRLF reads the same', () => {
    expect(load('\ufeffworkers = 2\r\n[amqp]\r\nheartbeat = "5s"\r\n')).toMatchObject({
      workers: 2,
      heartbeatSeconds: 5,
    });
  });

  test.each([
    ['memory.budget = "1.5 gib"', { memoryBudgetBytes: 1.5 * GiB }],
    ['storage.segment = "2MB"', { segmentBytes: 2_000_000 }],
    ['amqp.frame_max = 4096', { frameMax: 4096 }],
    ['amqp.heartbeat = 0', { heartbeatSeconds: 0 }],
    ['amqp.heartbeat = 30000', { heartbeatSeconds: 30 }],
    ['amqp.consumer_timeout = 0', { consumerTimeoutMs: 0 }],
    ['amqp.consumer_timeout = "1.5h"', { consumerTimeoutMs: 5_400_000 }],
    ['amqp_port = false', { amqpPort: undefined }],
    ['log_level = "WARN"', { logLevel: 'warn' }],
  ])('%s is understood', (toml, expected) => {
    expect(load(toml)).toMatchObject(expected);
  });

  test("the command line's own variables are passed over", () => {
    expect(loadSettings({ env: { LEVERET_URL: 'x', LEVERET_PASSWORD: 'x' } }, machine).warnings).toEqual([]);
  });

  test("Kubernetes' service variables do not stop the broker", () => {
    const env = {
      LEVERET_PORT: 'tcp://10.0.0.1:5672',
      LEVERET_SERVICE_HOST: '10.0.0.1',
      LEVERET_AMQP_PORT: 'tcp://10.0.0.1:5672',
    };
    expect(loadSettings({ env }, machine).warnings).toEqual([expect.stringContaining('LEVERET_SERVICE_HOST')]);
  });
});

describe('mistakes', () => {
  test.each([
    ['wrokers = 2', 'a.toml: unknown key wrokers at the top of the file: write workers'],
    ['amqpPort = 1', 'write amqp_port'],
    ['colour = 1', 'the keys there are node_name, data_dir'],
    ['[amqp]\nmax_message_size = 1', 'write max_message'],
    ['[memroy]', 'unknown section [memroy]: write [memory]'],
    ['[colours]', 'the sections are [memory], [storage], [amqp]'],
    ['heartbeat = "5s"', 'write heartbeat under [amqp]'],
    ['[memory]\nworkers = 2', 'workers does not belong in [memory]: write workers above the first section'],
    ['[amqp]\nport = 1', 'write amqp_port above the first section'],
    ['memory = "1GiB"', 'memory is a section'],
    ['[amqp]\nheartbeat = 60', 'a.toml: amqp.heartbeat = 60: a bare number is milliseconds, so write "60s"'],
    ['amqp.heartbeat = "1500ms"', 'whole seconds'],
    ['amqp.handshake_timeout = 10', 'write "10s"'],
    ['amqp.consumer_timeout = "25d"', 'to "24d"'],
    ['amqp.frame_max = 4095', 'from "4KiB"'],
    ['amqp.max_message = "513MiB"', 'to "512MiB"'],
    ['memory.arena = 512', 'a bare number is bytes'],
    ['memory.arena = "2GiB"', 'to "2047MiB"'],
    ['memory.ring = "1MB"', 'a power of two, such as "1MiB"'],
    ['memory.budget = "1,5GiB"', 'write a size such as'],
    ['workers = 1.5', 'a whole number from 1 to 64'],
    ['workers = [2]', 'a whole number from 1 to 64'],
    ['bind = "0.0.0.0:5672"', 'no port'],
    ['data_dir = "~/data"', 'not expanded'],
    ['log_level = "warning"', 'use one of trace'],
    ['\n[amqp]\nheartbeat = 60s', /a\.toml:3:\d+: not valid TOML.*`heartbeat = 60s`.*quotes/],
    ['network.listen = "5680"', 'write "host:port"'],
    ['network.links = ["a:0"]', 'a port from 1'],
    ['network.links = ["a:1"]', 'a.toml: network.links needs network.secret too'],
    ['network.include = ["orders*"]', 'a wildcard is a whole word'],
    ['network.tls = "maybe"', 'use true or false'],
    ['cluster.name = "a"', 'needs cluster.etcd and cluster.listen and cluster.secret too'],
    ['cluster.etcd = ["http://a:1"]', 'needs cluster.name too'],
    ['cluster.etcd = ["a:2379"]', 'write a scheme, host and port'],
    ['cluster.listen = "0.0.0.0:5690"', 'needs cluster.advertise too'],
    ['cluster.name = "a/b"', 'letters, digits'],
    ['cluster.lease = 4', 'write "4s"'],
    ['network.name = "a"', 'needs network.etcd too'],
    ['amqp_tls_port = 5671', 'needs tls.cert and tls.key too'],
    ['tls.client_certificates = "required"', 'needs tls.ca too'],
    ['trusted_proxies = ["10.0.0.0/33"]', 'IP addresses or subnets'],
    ['http.allowed_origins = ["app.example.com"]', 'write a scheme and a host'],
    ['http.allowed_origins = ["https://*.example.com"]', 'write a scheme and a host'],
    ['auth.default_user = "admin"', 'needs auth.default_password too'],
    ['[queue_settings]\nmatch = "a"', 'with two pairs of brackets'],
    ['[[queue_settings]]\nconduit_subscriptions = true', 'number 1 names no queues'],
    ['[[queue_settings]]\nmatch = "a.>"', 'a wildcard is a whole word'],
    ['[[queue_settings]]\nmatch = "a"\nredistribution-delay = 1', 'write redistribution_delay'],
    ['[[queue_settings]]\nmatch = "a"\nredistribution_delay = -2', 'or -1 for never'],
    ['[network]\nredistribution_delay = 1', 'write it under [[queue_settings]]'],
    ['workers =\u00a02', 'invisible character U+00A0'],
    [Buffer.from('\ufeffworkers = 2', 'utf16le'), 'UTF-8'],
  ])('%j is refused with its fix', (toml, message) => {
    expect(() => load(toml)).toThrow(message);
  });

  test.each([
    '[network]\nsecret = hunter2',
    '[network]\nsecret = "hunter2',
    '[network]\nsecret = ["hunter2"]',
    '[network]\nsecrte = "hunter2"',
    '[network]\nsecrte = hunter2',
    '[network]\rsecrte = "hunter2"',
    'tls = { key_passphrase = hunter2 }',
    'cluster.etcd = ["http://me:hunter2@a:1"]',
    '[network]\nsecret = "hun\nter2hunter2=="',
    '[auth]\ndefault_password = "a"\ndefault_password = "hunter2"',
    'tls.key = "-----BEGIN PRIVATE KEY-----\\nhunter2"',
  ])('%j is refused without showing the secret', (toml) => {
    const { problems } = readSources({ file: fileOf(toml) });
    expect(problems).toHaveLength(1);
    expect(problems[0]).not.toContain('hunter2');
  });

  test('a missing file is named', () => {
    expect(() => loadSettings({ file: join(scratchFolder(), 'b.toml') })).toThrow(/b\.toml.*no such file/);
  });

  test('all problems come at once, each with its source', () => {
    const sources = { env: { LEVERET_HEARTBEAT: '5s', LEVERET_WORKER: '2' }, flags: { amqpPort: 'x' } };
    expect(() => load('bnid = 1\nworkers = 0', sources)).toThrow(
      /a\.toml.*bnid.*a\.toml: workers.*write LEVERET_AMQP_HEARTBEAT.*write LEVERET_WORKERS.*--amqp-port = "x"/,
    );
  });

  test('any value for any key gives settings or a StartupError', async () => {
    const file = fileOf('');
    const value = fc.oneof(fc.json(), fc.constantFrom('nan', '-inf', '1979-05-27', '{a=1}', '1e400'));
    await fc.assert(
      fc.property(fc.constantFrom(...keys), value, (key, text) => {
        writeFileSync(file, `${key.path} = ${text}`);
        try {
          loadSettings({ file }, machine);
        } catch (error) {
          expect(error).toBeInstanceOf(StartupError);
        }
      }),
      { numRuns: 500 },
    );
  });
});

describe('memory', () => {
  test.each([
    ['', { cores: 32 }, { workers: 8, arenaBytes: 512 * MiB, ringBytes: MiB }],
    ['', { memoryBytes: 512 * MiB }, { workers: 3, arenaBytes: 24 * MiB }],
    ['memory.arena = "16MiB"', {}, { workers: 2 }],
    ['workers = 9', {}, { ringBytes: 512 * KiB }],
    ['workers = 64', { memoryBytes: 64 * GiB }, { ringBytes: 64 * KiB, arenaBytes: 64 * 31 * MiB }],
  ])('what is unset is chosen to fit: %j on %j', (toml, limits, expected) => {
    expect(load(toml, {}, limits)).toMatchObject(expected);
  });

  test.each([
    ['memory.budget = "32MiB"', /memory\.budget is 32MiB.*raise it to "89MiB"$/],
    ['workers = 4\nmemory.budget = "128MiB"', /raise it to "240MiB" or lower .*workers$/],
    ['memory.budget = "1GiB"\nmemory.arena = "1GiB"', /lower .*memory\.arena$/],
    ['workers = 16\nmemory.ring = "64MiB"', /lower .*memory\.ring$/],
    ['workers = 4\nmemory.arena = "16MiB"', /too small for 4 workers: raise it to "32MiB"/],
  ])('%j says what to change', (toml, message) => {
    expect(() => load(toml)).toThrow(message);
  });
});

describe('the connection limit', () => {
  test('follows the memory budget unless it is set', () => {
    expect(load('memory.budget = "256MiB"').maxConnections).toBe(4096);
    expect(load('memory.budget = "256MiB"\namqp.max_connections = 9000').maxConnections).toBe(9000);
  });

  test('leaves descriptors for the log, and says so if that lowers a chosen limit', () => {
    const env = { LEVERET_AMQP_MAX_CONNECTIONS: '5000' };
    const { settings, warnings } = loadSettings({ env }, { ...machine, openFiles: 1024 });
    expect(settings).toMatchObject({ maxConnections: 672, httpMaxConnections: 64 });
    expect(warnings).toEqual([expect.stringContaining('raise ulimit -n')]);
  });
});

describe('shipped files', () => {
  test('default.toml equals the defaults', () => {
    expect(loadSettings({ file: 'config/default.toml' }, machine)).toEqual({ settings: defaults, warnings: [] });
  });

  test.each(keys)('default.toml and the docs cover $path', ({ name, path }) => {
    expect(readFileSync('config/default.toml', 'utf8')).toMatch(new RegExp(`^(# )?${name} = `, 'm'));
    expect(readFileSync('docs/configuration.md', 'utf8')).toContain(`| \`${path}\` |`);
  });

  test('the small profile loads', () => {
    expect(loadSettings({ file: 'config/small.toml' }, machine).warnings).toEqual([]);
  });
});
