import { BlockList, isIPv6 } from 'node:net';

const compiled = new WeakMap<readonly string[], BlockList>();

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');

function compile(subnets: readonly string[]): BlockList {
  const list = new BlockList();
  for (const subnet of subnets) {
    const [address, prefix] = subnet.split('/');
    if (prefix === undefined) list.addAddress(address, familyOf(address));
    else list.addSubnet(address, Number(prefix), familyOf(address));
  }
  compiled.set(subnets, list);
  return list;
}

/** Each subnet is an address with or without a `/prefix`. The array is compiled once, so it must not be changed. */
export const isInSubnets = (address: string | undefined, subnets: readonly string[]): boolean =>
  address !== undefined && (compiled.get(subnets) ?? compile(subnets)).check(address, familyOf(address));
