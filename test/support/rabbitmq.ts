import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/**
 * Kills the server and its port mapper, and removes the folder, when its input closes. That happens
 * however the test process ends. Erlang would otherwise start an epmd that outlives it.
 */
const SUPERVISOR = `
  [ -n "$SHARES_EPMD" ] || { epmd -address 127.0.0.1 & epmd=$!; }
  setsid sh -c 'rabbitmq-server; echo "rabbitmq-server exited with $?"' 2>&1 & server=$!
  cat > /dev/null
  kill -9 $epmd "-$server"
  wait
  rm -rf "$HOME"`;

const ERLANG_FLAGS =
  '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none';

/** Only plugins that open no port, or one that is kept on loopback here. */
type Plugin = 'management' | 'prometheus' | 'shovel' | 'shovel_management' | 'federation';

interface Member {
  readonly index: number;
  readonly names: string[];
  readonly epmdPort: number;
  readonly cookie: string;
}

/** Each node joins those before it. */
export async function startRabbitMqCluster(count: number) {
  const [epmdPort] = await freePorts(1);
  const shared = {
    names: Array.from({ length: count }, (_, n) => `node${n}@localhost`),
    epmdPort,
    cookie: randomUUID(),
  };
  const nodes = [];
  for (let index = 0; index < count; index++) nodes.push(await startRabbitMq({ member: { ...shared, index } }));
  return nodes;
}

export async function freePorts(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/**
 * Runs the `rabbitmq-server` on PATH, on loopback only and with no data. Rejects, with its output, if it exits.
 * `httpUrl` answers with the plugin `management`, and `metricsUrl` with `prometheus`.
 */
export async function startRabbitMq({ plugins = [], member }: { plugins?: Plugin[]; member?: Member } = {}) {
  const home = mkdtempSync(join(tmpdir(), 'leveret-rabbitmq-'));
  const [port, epmdPort, distributionPort, httpPort, metricsPort] = await freePorts(5);
  const config = [`listeners.tcp.1 = 127.0.0.1:${port}`, 'distribution.listener.interface = 127.0.0.1'];
  const listenOn = (name: string, at: number) => config.push(`${name}.tcp.ip = 127.0.0.1`, `${name}.tcp.port = ${at}`);
  if (plugins.some((name) => name.endsWith('management'))) {
    listenOn('management', httpPort);
    config.push('collect_statistics_interval = 500');
  }
  if (plugins.includes('prometheus')) listenOn('prometheus', metricsPort);
  if (member !== undefined) {
    writeFileSync(join(home, '.erlang.cookie'), member.cookie, { mode: 0o400 });
    const known = member.names.slice(0, member.index + 1);
    config.push('cluster_formation.peer_discovery_backend = classic_config');
    config.push(...known.map((name, n) => `cluster_formation.classic_config.nodes.${n + 1} = ${name}`));
  }
  writeFileSync(join(home, 'rabbitmq.conf'), `${config.join('\n')}\n`);
  const enabled = ['consistent_hash_exchange', ...plugins].map((name) => `rabbitmq_${name}`);
  writeFileSync(join(home, 'plugins'), `[${enabled.join(',')}].\n`);
  const env = {
    PATH: process.env.PATH,
    LANG: 'C.UTF-8',
    HOME: home,
    ERL_EPMD_PORT: String(member?.epmdPort ?? epmdPort),
    SHARES_EPMD: member?.index ? 'yes' : '',
    RABBITMQ_NODENAME: member?.names[member.index] ?? 'reference@localhost',
    RABBITMQ_DIST_PORT: String(distributionPort),
    RABBITMQ_CONFIG_FILE: join(home, 'rabbitmq.conf'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(home, 'plugins'),
    RABBITMQ_PLUGINS_EXPAND_DIR: join(home, 'expanded'),
    RABBITMQ_MNESIA_BASE: join(home, 'data'),
    RABBITMQ_LOG_BASE: home,
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: ERLANG_FLAGS,
  };
  const supervisor = spawn('sh', ['-c', SUPERVISOR], { env, stdio: ['pipe', 'pipe', 'ignore'], detached: true });
  const exited = once(supervisor, 'exit');
  const dispose = async () => {
    supervisor.stdin.end();
    await exited;
  };

  let output = '';
  const isReady = await new Promise<boolean>((resolve) => {
    createInterface({ input: supervisor.stdout }).on('line', (line) => {
      output += `\n${line}`;
      if (/completed with \d+ plugins/.test(line)) resolve(true);
      else if (line.includes('rabbitmq-server exited')) resolve(false);
    });
  });
  if (!isReady) {
    await dispose();
    throw new Error(`RabbitMQ did not start. It and epmd must be on PATH.${output}`);
  }
  return {
    port,
    httpPort,
    url: `amqp://guest:guest@127.0.0.1:${port}`,
    httpUrl: `http://127.0.0.1:${httpPort}`,
    metricsUrl: `http://127.0.0.1:${metricsPort}/metrics`,
    dispose,
  };
}
