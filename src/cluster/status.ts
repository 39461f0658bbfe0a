/** What `GET /api/cluster` returns. */
export interface ClusterStatus {
  readonly name: string;
  readonly leader: string;
  readonly epoch: number;
  /** The nodes that a confirm waits for, the leader among them, by name. */
  readonly in_sync: string[];
  readonly min_in_sync: number;
  /** True while there are too few, so that publishers wait. */
  readonly blocked: boolean;
  readonly etcd_reachable: boolean;
  readonly followers: FollowerStatus[];
}

export interface FollowerStatus {
  readonly name: string;
  readonly address: string | null;
  readonly state: 'in_sync' | 'copying' | 'down';
  /** Written by the leader, or still to be copied, and not yet synced there. Null while it is down. */
  readonly lag_bytes: number | null;
  /** How long its oldest unanswered sync has waited. */
  readonly lag_ms: number | null;
}

/** What any node knows of itself, for its own health check and metrics. */
export interface NodeStatus {
  readonly role: 'leader' | 'follower';
  readonly leader: string | undefined;
  readonly epoch: number;
  readonly isInSync: boolean;
  /** Empty if it is healthy. */
  readonly problems: string[];
}
