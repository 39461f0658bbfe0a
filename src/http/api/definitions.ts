import { exportBroker, exportVhost } from '../../definitions/export.ts';
import { importDefinitions, logImport } from '../../definitions/import.ts';
import { RABBITMQ_VERSION } from '../about.ts';
import { badRequest } from '../errors.ts';
import { queryFields } from '../fields.ts';
import { neededVhost, vhostOf } from '../lookup.ts';
import { bulky, type Call, NO_CONTENT, type Reply, type Route, reply, route } from '../route.ts';

const VERSIONS = { rabbit_version: RABBITMQ_VERSION, rabbitmq_version: RABBITMQ_VERSION };

function exportFile(call: Call): Reply {
  const { services, params, query } = call;
  const isForRabbitMq = queryFields(query).choice('for', ['rabbitmq']) !== undefined;
  const file =
    params.vhost === undefined
      ? exportBroker(services.catalog, isForRabbitMq)
      : exportVhost(vhostOf(call), isForRabbitMq);
  const name = query.get('download')?.replace(/[^\w.@-]/g, '_');
  return reply(200, { ...VERSIONS, ...file }, name ? { 'content-disposition': `attachment; filename=${name}` } : {});
}

/** The body itself or, as RabbitMQ's own page and `curl -F file=@` send it, a form's field. */
async function fileOf({ body, request }: Call): Promise<Uint8Array> {
  const type = request.headers['content-type'] ?? '';
  if (!/^multipart\/form-data/i.test(type)) return body;
  const form = await new Response(body, { headers: { 'content-type': type } }).formData().catch(() => undefined);
  const file = form?.get('file');
  if (!file) throw badRequest('the form must have a field named file');
  return new Uint8Array(await new Blob([file]).arrayBuffer());
}

async function importFile(call: Call): Promise<Reply> {
  const { services, caller, params } = call;
  const bytes = await fileOf(call);
  const query = queryFields(call.query);
  const [isPartial, isDryRun, wantsReport] = ['partial', 'dry_run', 'report'].map((name) => query.flag(name));
  const vhost = params.vhost === undefined ? undefined : neededVhost(call).name;
  const { catalog, edit, main, log } = services;
  const target = { catalog, edit, hashPassword: (text: string) => main.call('hashPassword', text) };
  const { report, refusal } = await importDefinitions(target, bytes, { vhost, isPartial, isDryRun });
  if (refusal !== undefined) return reply(400, { error: 'bad_request', reason: refusal, ...report });
  if (report.imported) logImport(log, { user: caller.name, vhost }, report);
  const hasNews = isDryRun || wantsReport || report.problems.length + report.notes.length > 0;
  return hasNews ? reply(200, report) : NO_CONTENT;
}

export const definitionRoutes: Route[] = ['/definitions', '/definitions/:vhost'].flatMap((path) => [
  bulky(route('GET', path, 'administrator', exportFile)),
  route('POST', path, 'administrator', importFile),
]);
