import { badRequest } from '../errors.ts';
import { NO_CONTENT, reply, route } from '../route.ts';

export const sessionRoutes = [
  route('GET', '/whoami', 'management', ({ caller }) => ({
    name: caller.name,
    tags: caller.user.definition.tags,
    is_internal_user: true,
  })),
  route('POST', '/session', 'management', ({ services, caller, request }) => {
    // Otherwise a stolen token would outlive its own logout.
    if (/^bearer/i.test(request.headers.authorization ?? '')) throw badRequest('a session is opened with a password');
    return reply(201, { token: services.callers.openSession(caller) });
  }),
  route('DELETE', '/session', 'management', ({ services, request }) => {
    services.callers.closeSession(request);
    return NO_CONTENT;
  }),
];
