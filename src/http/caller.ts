import type { Catalog } from '../catalog/catalog.ts';
import type { Vhost } from '../catalog/entities.ts';
import type { User } from '../catalog/users.ts';
import { badLogin, notAuthorised } from './errors.ts';
import type { Rule } from './route.ts';

const TAGS = ['management', 'policymaker', 'monitoring', 'administrator'];

/** A user who has logged in. Every answer comes from the catalog as it is now, so a change of rights counts at once. */
export class Caller {
  readonly name: string;
  private readonly passwordHash: string | undefined;

  constructor(
    readonly user: User,
    private readonly catalog: Catalog,
  ) {
    this.name = user.name;
    this.passwordHash = user.definition.password?.hash;
  }

  /** False once the user is deleted or has another password. */
  get isCurrent(): boolean {
    return !this.user.isRemoved && this.user.definition.password?.hash === this.passwordHash;
  }

  get isAdministrator(): boolean {
    return this.user.hasTag('administrator');
  }

  get isMonitor(): boolean {
    return this.isAdministrator || this.user.hasTag('monitoring');
  }

  isMember(vhost: Vhost): boolean {
    return vhost.permissions.has(this.name);
  }

  /** By name: those whose figures it may see. */
  visibleVhosts(): Vhost[] {
    const vhosts = [...this.catalog.vhosts.values()].filter((vhost) => this.isMonitor || this.isMember(vhost));
    return vhosts.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Whether it may see the vhost's queues, exchanges and policies. */
  isOpen(vhost: Vhost): boolean {
    return this.isAdministrator || this.isMember(vhost);
  }

  /** By name. */
  openVhosts(): Vhost[] {
    return this.visibleVhosts().filter((vhost) => this.isOpen(vhost));
  }

  /** Throws a 401. A vhost that does not exist is left for the route to report. */
  check(rule: Rule, vhostName?: string): void {
    if (!this.isCurrent) throw badLogin();
    if (!TAGS.some((tag) => this.user.hasTag(tag))) throw notAuthorised('Not management user');
    const vhost = vhostName === undefined ? undefined : this.catalog.vhosts.get(vhostName);
    const isOutsider = vhost !== undefined && !this.isMember(vhost);
    if (rule === 'administrator' && !this.isAdministrator) throw notAuthorised('Not administrator user');
    if (rule === 'monitoring' && !this.isMonitor) throw notAuthorised('Not monitor user');
    if (isOutsider && (rule === 'member' || (rule === 'viewer' && !this.isAdministrator)))
      throw notAuthorised('User not authorised to access virtual host');
    if (rule === 'policymaker' && !this.isAdministrator && (isOutsider || !this.user.hasTag('policymaker')))
      throw notAuthorised('User not authorised to access object');
  }
}
