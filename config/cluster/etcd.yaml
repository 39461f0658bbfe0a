# One member, for trying out. In production run three, on separate machines.
name: example
data-dir: ../../data/cluster/etcd
listen-client-urls: http://127.0.0.1:23790
advertise-client-urls: http://127.0.0.1:23790
listen-peer-urls: http://127.0.0.1:23800
initial-advertise-peer-urls: http://127.0.0.1:23800
initial-cluster: example=http://127.0.0.1:23800

# A busy leader writes its progress once a second, and etcd keeps every version until it is compacted.
auto-compaction-mode: periodic
auto-compaction-retention: 10m

logger: zap
log-level: error
