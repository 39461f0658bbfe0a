import type { Catalog } from '../catalog/catalog.ts';
import { parseJson } from '../codec/exact-json.ts';
import { ENTRIES, type Entry } from './entries.ts';
import { Plan } from './plan.ts';
import { planPermission, planTopicPermission, planUser, planVhost } from './plan-access.ts';
import { planGlobalParameter, planParameter, planPolicy } from './plan-policies.ts';
import { planBinding, planExchange, planQueue } from './plan-topology.ts';
import { SECTIONS, type Section } from './report.ts';

type Json = Record<string, unknown>;

const PLANNERS: { [S in Section]: (plan: Plan, entry: Entry<S>) => void } = {
  vhosts: planVhost,
  users: planUser,
  permissions: planPermission,
  topic_permissions: planTopicPermission,
  global_parameters: planGlobalParameter,
  parameters: planParameter,
  policies: planPolicy,
  exchanges: planExchange,
  queues: planQueue,
  bindings: planBinding,
};

const VHOST_SECTIONS: readonly Section[] = ['parameters', 'policies', 'exchanges', 'queues', 'bindings'];
/** What the export of one vhost says of the vhost itself. */
const VHOST_KEYS = ['metadata', 'description', 'limits'];
/** These say where a file came from, and ask for nothing. */
const LABEL = /^(\w+_version|product_name|rabbitmq_definition_format|original_\w+_name|explanation|not_portable)$/;
/** A file that is wrong throughout is refused without reading on. */
const MAX_FAULTS = 100;
/** Where V8 gives no position, it quotes the text from this far before the mistake. */
const QUOTED_BEFORE = 10;

const isObject = (value: unknown): value is Json =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The engine's own message may quote the text around the mistake, which can be a password. */
function syntaxProblem(text: string, { message }: Error): string {
  const quoted = /, \.\.\."(.*)"(\.\.\.)? is not valid JSON$/s.exec(message)?.[1];
  const position = quoted ? text.indexOf(quoted) + QUOTED_BEFORE : Number(/at position (\d+)/.exec(message)?.[1]);
  const line = position > 0 ? ` at line ${text.slice(0, position).split('\n').length}` : '';
  return `it is not valid JSON${line}: ${message.replace(/( in JSON| after JSON|, (\.\.\.)?").*/s, '')}`;
}

function parse(plan: Plan, bytes: Uint8Array): Json | undefined {
  let text = '';
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    const file = parseJson(text);
    if (isObject(file)) return file;
    plan.fault('it must be a JSON object with lists such as "queues"');
  } catch (error) {
    plan.fault(error instanceof SyntaxError ? syntaxProblem(text, error) : 'it is not UTF-8; save it in that encoding');
  }
  return undefined;
}

function planEntry<S extends Section>(plan: Plan, section: S, json: unknown): void {
  const schema = ENTRIES[section];
  const entry = plan.parse(schema, json) as Entry<S> | undefined;
  if (entry === undefined) return;
  plan.entry(section, () => PLANNERS[section](plan, entry));
  // Such as `routingKey`: with the default in its place, the entry would not do what was meant.
  for (const key of Object.keys(json as Json)) {
    if (!Object.hasOwn(schema.shape, key)) plan.problem(`'${key}' is not a field that Leveret knows`);
  }
}

function listOf(plan: Plan, file: Json, section: Section): unknown[] {
  const list = file[section] ?? [];
  if (Array.isArray(list)) return list;
  plan.what = `"${section}"`;
  plan.fault('it must be a list');
  return [];
}

/** The lists with every entry moved into the vhost. */
function confine(plan: Plan, file: Json, vhost: string): Json {
  const confined: Json = {
    vhosts: [{ name: vhost, ...Object.fromEntries(VHOST_KEYS.map((key) => [key, file[key]])) }],
  };
  const origins = new Set<unknown>();
  for (const section of SECTIONS) {
    const list = listOf(plan, file, section);
    plan.what = `"${section}"`;
    if (VHOST_SECTIONS.includes(section)) {
      for (const entry of list) if (isObject(entry) && entry.vhost !== undefined) origins.add(entry.vhost);
      confined[section] = list.map((entry) => (isObject(entry) ? { ...entry, vhost } : entry));
    } else if (list.length > 0) plan.problem('this list belongs to the whole broker, and the import is into one vhost');
  }
  plan.what = 'the file';
  if (origins.size > 1) plan.fault(`it describes ${origins.size} vhosts, and the import is into one`);
  return confined;
}

/** With a `vhost`, the file is that of one vhost, whichever it came from. */
export function planFile(catalog: Catalog, bytes: Uint8Array, vhost: string | undefined): Plan {
  const plan = new Plan(catalog);
  const whole = parse(plan, bytes);
  if (whole === undefined) return plan;
  const known: readonly string[] = vhost === undefined ? SECTIONS : [...SECTIONS, ...VHOST_KEYS];
  for (const key of Object.keys(whole)) {
    if (known.includes(key) || LABEL.test(key)) continue;
    plan.what = `"${key}"`;
    if (typeof whole[key] === 'string') plan.note('it is taken for a comment');
    else plan.problem('a definitions file has no such list');
  }
  const file = vhost === undefined ? whole : confine(plan, whole, vhost);
  for (const section of SECTIONS) {
    for (const [index, json] of listOf(plan, file, section).entries()) {
      if (plan.faults.length >= MAX_FAULTS) return plan;
      plan.what = `${section}[${index}]${isObject(json) && typeof json.name === 'string' ? ` ('${json.name}')` : ''}`;
      planEntry(plan, section, json);
    }
  }
  return plan;
}
