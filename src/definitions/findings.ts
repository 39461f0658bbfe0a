import type { Finding } from './report.ts';

const NAMED_IN_A_GROUP = 3;
const NAMED_IN_A_SUMMARY = 10;

const andMore = (count: number): string => (count > 0 ? ` and ${count} more` : '');

/** Gathers what has the same reason, so that 10,000 queues of one kind make one line. */
export class GroupedFindings {
  private readonly byReason = new Map<string, { named: string[]; count: number }>();

  add(what: string, why: string): void {
    const group = this.byReason.get(why) ?? { named: [], count: 0 };
    this.byReason.set(why, group);
    if (++group.count <= NAMED_IN_A_GROUP) group.named.push(what);
  }

  list(): Finding[] {
    return Array.from(this.byReason, ([why, { named, count }]) => ({
      what: named.join(', ') + andMore(count - named.length),
      why,
    }));
  }
}

export function summarise(findings: readonly Finding[]): string {
  const named = findings.slice(0, NAMED_IN_A_SUMMARY).map(({ what, why }) => `${what}: ${why}`);
  return named.join('; ') + andMore(findings.length - named.length);
}

export const inVhost = (kind: string, { name, vhost }: { name: string; vhost: string }): string =>
  `${kind} '${name}' in vhost '${vhost}'`;

export const describeBinding = (source: string, kind: string, destination: string, vhost: string): string =>
  `binding of exchange '${source}' to ${inVhost(kind, { name: destination, vhost })}`;
