import type { Catalog } from '../../catalog/catalog.ts';
import type { Settings } from '../../config/settings.ts';
import type { NetworkStatus } from '../../network/status.ts';
import type { Insight } from '../insight.ts';

export interface MetricsSources {
  readonly insight: Insight;
  readonly catalog: Catalog;
  readonly settings: Settings;
  /** The resources whose shortage blocks publishers. */
  alarms(): string[];
  diskFreeBytes(): number;
  networkStatus(): Promise<NetworkStatus | undefined>;
}
