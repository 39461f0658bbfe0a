/** The part of etcd's v3 API that Leveret uses. A field that is left out here is skipped when it comes. */
import protobuf from 'protobufjs';
import type { Method } from './grpc.ts';

const { root } = protobuf.parse(`
  syntax = "proto3";
  message Header { int64 revision = 3; }
  message Range { bytes key = 1; bytes end = 2; }
  message Lease { int64 id = 1; }
  message Nothing {}

  message KeyValue { string key = 1; int64 revision = 3; string value = 5; int64 lease = 6; }
  message Listing { repeated KeyValue entries = 2; }

  message Comparison { int32 target = 2; string key = 3; oneof operand { int64 revision = 6; } }
  message Put { string key = 1; string value = 2; int64 lease = 3; }
  message Operation { Put put = 2; }
  message Transaction { repeated Comparison comparisons = 1; repeated Operation operations = 2; }
  message Outcome { Header header = 1; bool succeeded = 2; }

  message Grant { int64 ttl = 1; }
  message LeaseState { int64 id = 2; int64 ttl = 3; }

  message Watch { Range create = 1; }
  message Watched { bool canceled = 4; }

  message Login { string name = 1; string password = 2; }
  message Token { string token = 2; }
`);

/** A comparison's `target`: the revision of the key's last write. */
export const MOD_REVISION = 2;

/** 64-bit integers are decimal text on this side, as a lease's id does not fit a number. */
function method<Request extends object, Response>(
  name: string,
  request: string,
  response: string,
): Method<Request, Response> {
  const [requestType, responseType] = [root.lookupType(request), root.lookupType(response)];
  return {
    path: `/etcdserverpb.${name}`,
    encode: (value) => requestType.encode(requestType.fromObject(value)).finish(),
    decode: (bytes) => responseType.toObject(responseType.decode(bytes), { longs: String, defaults: true }) as Response,
  };
}

type Range = { key: Buffer; end: Buffer };
type Lease = { id: string };
type LeaseState = { id: string; ttl: string };
type KeyValue = { key: string; revision: string; value: string; lease: string };
type Transaction = {
  comparisons: { target: number; key: string; revision: string }[];
  operations: { put: { key: string; value: string; lease?: string } }[];
};

export const RANGE = method<Range, { entries: KeyValue[] }>('KV/Range', 'Range', 'Listing');
export const TXN = method<Transaction, { header: { revision: string }; succeeded: boolean }>(
  'KV/Txn',
  'Transaction',
  'Outcome',
);
export const GRANT = method<{ ttl: number }, LeaseState>('Lease/LeaseGrant', 'Grant', 'LeaseState');
/** A stream, which with one request and one answer looks like any other call. */
export const KEEP_ALIVE = method<Lease, LeaseState>('Lease/LeaseKeepAlive', 'Lease', 'LeaseState');
export const TIME_TO_LIVE = method<Lease, LeaseState>('Lease/LeaseTimeToLive', 'Lease', 'LeaseState');
export const REVOKE = method<Lease, object>('Lease/LeaseRevoke', 'Lease', 'Nothing');
export const WATCH = method<{ create: Range }, { canceled: boolean }>('Watch/Watch', 'Watch', 'Watched');
export const AUTHENTICATE = method<{ name: string; password: string }, { token: string }>(
  'Auth/Authenticate',
  'Login',
  'Token',
);

/** All keys that start with `prefix`, which is not empty. UTF-8 has no byte 0xff, so adding one never carries. */
export function rangeOf(prefix: string): Range {
  const end = Buffer.from(prefix);
  end[end.length - 1]++;
  return { key: Buffer.from(prefix), end };
}
