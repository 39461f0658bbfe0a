import { Catalog } from './catalog.ts';
import type {
  BindingDefinition,
  Change,
  ExchangeDefinition,
  PermissionDefinition,
  PolicyDefinition,
  PolicyName,
  QueueRequest,
  TopicPermissionDefinition,
} from './definitions.ts';
import {
  type ClearPermission,
  type ClearTopicPermission,
  clearPermission,
  clearTopicPermission,
  setPermission,
  setTopicPermission,
} from './edits/permissions.ts';
import { deletePolicy, setPolicy } from './edits/policies.ts';
import { TopologyEditor } from './edits/topology.ts';
import { type PutUser, putUser, type SetUserLimit, setUserLimit } from './edits/users.ts';
import { type PutVhost, putVhost, type SetVhostLimit, setClusterName, setVhostLimit } from './edits/vhosts.ts';
import type { NetworkEdit } from './network/facts.ts';
import { Governor } from './policies/governor.ts';

/** What may be asked of the catalog. Asking for what is already so changes nothing. */
export type Edit =
  /** For the advertiser, and never part of a batch. */
  | NetworkEdit
  | { readonly kind: 'declare-exchange'; readonly exchange: ExchangeDefinition }
  | { readonly kind: 'delete-exchange'; readonly vhost: string; readonly name: string; readonly ifUnused: boolean }
  | { readonly kind: 'declare-queue'; readonly queue: QueueRequest; readonly partition?: number }
  | { readonly kind: 'delete-queue'; readonly id: number }
  | { readonly kind: 'bind' | 'unbind'; readonly binding: BindingDefinition }
  | { readonly kind: 'set-cluster-name'; readonly name: string }
  | PutVhost
  | SetVhostLimit
  | { readonly kind: 'delete-vhost'; readonly name: string }
  | PutUser
  | SetUserLimit
  | { readonly kind: 'delete-user'; readonly name: string }
  | { readonly kind: 'set-permission'; readonly permission: PermissionDefinition }
  | ClearPermission
  | { readonly kind: 'set-topic-permission'; readonly permission: TopicPermissionDefinition }
  | ClearTopicPermission
  | { readonly kind: 'set-policy'; readonly policy: PolicyDefinition }
  | { readonly kind: 'delete-policy'; readonly policy: PolicyName }
  /** All of them, in order and in one commit, or none. It is tried on a copy of the whole catalog first. */
  | { readonly kind: 'batch'; readonly edits: readonly Edit[] };

/** The catalog's one writer: it turns edits into changes, with all that follows from them. */
export class Editor {
  private readonly topology: TopologyEditor;
  private readonly governor: Governor | undefined;

  /** `record` is told of each change once the catalog has it. An editor without it only tries edits out. */
  constructor(
    private readonly catalog: Catalog,
    workerCount: number,
    nextQueueId: number,
    private readonly record?: (change: Change, isStored: boolean) => void,
  ) {
    this.topology = new TopologyEditor(catalog, workerCount, nextQueueId, this.change);
    this.governor = record && new Governor(catalog, this.change);
    this.governor?.assignAll();
  }

  get nextQueueId(): number {
    return this.topology.nextQueueId;
  }

  /** Returns whether anything changed. A refused edit throws an AmqpError and changes nothing. */
  edit(edit: Edit, worker: number): boolean {
    const before = this.catalog.generation;
    if (edit.kind === 'batch') trialCopy(this.catalog).editor.perform(edit, worker);
    this.perform(edit, worker);
    return this.catalog.generation !== before;
  }

  /** What is left to do after an edit that changed policies. The caller must run it to its end. */
  takeReview(): Iterator<void> | undefined {
    return this.governor?.takeReview();
  }

  private readonly change = (change: Change): void => {
    const isStored = this.catalog.apply(change);
    this.record?.(change, isStored);
    this.governor?.follow(change);
  };

  private perform(edit: Edit, worker: number): void {
    const { catalog, topology } = this;
    switch (edit.kind) {
      case 'declare-exchange':
        topology.declareExchange(edit.exchange, worker);
        break;
      case 'delete-exchange':
        topology.deleteExchange(catalog.vhost(edit.vhost).exchanges.get(edit.name), edit.ifUnused);
        break;
      case 'declare-queue':
        topology.declareQueue(edit.queue, worker, edit.partition);
        break;
      case 'delete-queue':
        topology.deleteQueue(catalog.queueById(edit.id));
        break;
      case 'bind':
        topology.bind(edit.binding);
        break;
      case 'unbind':
        topology.unbind(catalog.vhost(edit.binding.vhost).findBinding(edit.binding));
        break;
      case 'delete-vhost':
        topology.deleteVhost(catalog.vhosts.get(edit.name));
        break;
      case 'batch':
        for (const part of edit.edits) this.perform(part, worker);
        break;
      default:
        for (const change of settingChanges(catalog, edit)) this.change(change);
    }
  }
}

/** For finding out what edits would do, without doing it. */
export function trialCopy(original: Catalog): { catalog: Catalog; editor: Editor } {
  const catalog = new Catalog(false);
  for (const change of original.storedChanges(true)) catalog.apply(change);
  return { catalog, editor: new Editor(catalog, 1, 1) };
}

/** The changes for an edit that leaves exchanges, queues and bindings in place. */
function settingChanges(catalog: Catalog, edit: Edit): Change[] {
  switch (edit.kind) {
    case 'set-cluster-name':
      return setClusterName(catalog, edit.name);
    case 'put-vhost':
      return putVhost(catalog, edit);
    case 'set-vhost-limit':
      return setVhostLimit(catalog, edit);
    case 'put-user':
      return putUser(catalog, edit);
    case 'set-user-limit':
      return setUserLimit(catalog, edit);
    case 'delete-user':
      return catalog.users.has(edit.name) ? [{ kind: 'remove-user', name: edit.name }] : [];
    case 'set-permission':
      return setPermission(catalog, edit.permission);
    case 'clear-permission':
      return clearPermission(catalog, edit);
    case 'set-topic-permission':
      return setTopicPermission(catalog, edit.permission);
    case 'clear-topic-permission':
      return clearTopicPermission(catalog, edit);
    case 'set-policy':
      return setPolicy(catalog, edit.policy);
    case 'delete-policy':
      return deletePolicy(catalog, edit.policy);
    default:
      throw new Error(`unknown edit '${edit.kind}'`);
  }
}
