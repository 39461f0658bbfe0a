/** The single active consumer is on the broker that has had consumers longest. Each broker works that out for itself. */
import type { Partner } from './partner.ts';

/** Since when a broker has had consumers, or 0 if it has none. */
export type SinceMs = number;

/** For a broker that gets its first consumer: later than every known one, whatever the clocks say. */
export function standLast(partners: Iterable<Partner>, nowMs: number): SinceMs {
  return Math.max(nowMs, ...Array.from(partners, ({ offer }) => (offer?.sinceMs ?? 0) + 1));
}

/** Undefined if this broker wins, or none has a consumer. */
export function elect(name: string, sinceMs: SinceMs, partners: Iterable<Partner>): Partner | undefined {
  let winner: Partner | undefined;
  let best = { sinceMs: sinceMs || Infinity, name };
  for (const partner of partners) {
    const rival = { sinceMs: (partner.mayTake && partner.offer?.sinceMs) || Infinity, name: partner.broker.name };
    const isEarlier = rival.sinceMs < best.sinceMs || (rival.sinceMs === best.sinceMs && rival.name < best.name);
    if (isEarlier && rival.sinceMs < Infinity) [winner, best] = [partner, rival];
  }
  return winner;
}
