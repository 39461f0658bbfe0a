/** The settings that share the memory budget, and so get their defaults and their check together. */
import type { Choices } from './choices.ts';
import { type Field, keyOf, MAX_ARENA_BYTES, MIN_ARENA_BYTES_PER_WORKER, MIN_RING_BYTES } from './keys.ts';
import type { Machine } from './machine.ts';
import type { Settings } from './settings.ts';
import { formatSize, MiB } from './units.ts';

const DEFAULT_BUDGET_SHARE = 0.4;
const MAX_DEFAULT_WORKERS = 8;
const DEFAULT_ARENA_BYTES_PER_WORKER = 64 * MiB;
const DEFAULT_RING_BYTES = MiB;
/** A thread's own heap once it has been busy. */
const WORKER_BYTES = 48 * MiB;
/** The alarm counts the main and HTTP threads' heaps too. With less than this, an idle broker would raise it. */
const LEAST_HEAPS_BYTES = 80 * MiB;

type MemoryPlan = Pick<Settings, 'workers' | 'memoryBudgetBytes' | 'arenaBytes' | 'ringBytes'>;

/** Fills in what was not chosen, and adds a problem to `choices` if the result cannot work. */
export function planMemory(choices: Choices, machine: Machine): MemoryPlan {
  const chosen = choices.values;
  const budgetBytes = chosen.memoryBudgetBytes ?? wholeMiB(machine.memoryBytes * DEFAULT_BUDGET_SHARE);
  let plan = planFor(chosen.workers ?? Math.min(machine.cores, MAX_DEFAULT_WORKERS), budgetBytes, chosen);
  while (chosen.workers === undefined && plan.workers > 1 && (arenaTooSmall(plan) || overBudget(plan))) {
    plan = planFor(plan.workers - 1, budgetBytes, chosen);
  }
  if (arenaTooSmall(plan)) choices.problems.push(explainSmallArena(plan, choices));
  if (overBudget(plan)) choices.problems.push(explainOverBudget(plan, choices));
  return plan;
}

function planFor(workers: number, memoryBudgetBytes: number, chosen: Partial<Settings>): MemoryPlan {
  const ringBytes = chosen.ringBytes ?? defaultRingBytes(workers);
  const spareBytes = memoryBudgetBytes - heapsBytes(workers) - workers ** 2 * ringBytes;
  return { workers, memoryBudgetBytes, ringBytes, arenaBytes: chosen.arenaBytes ?? defaultArena(workers, spareBytes) };
}

/** Shrinks so that all the rings together take no more than they do for eight workers, while it can. */
function defaultRingBytes(workers: number): number {
  const shareBytes = (DEFAULT_RING_BYTES * MAX_DEFAULT_WORKERS ** 2) / workers ** 2;
  return Math.max(MIN_RING_BYTES, Math.min(DEFAULT_RING_BYTES, 2 ** Math.floor(Math.log2(shareBytes))));
}

/** Takes at most half of what is spare: queue indexes and socket buffers need the rest. */
function defaultArena(workers: number, spareBytes: number): number {
  const shareBytes = wholeMiB(Math.min(spareBytes / 2, MAX_ARENA_BYTES) / workers);
  return workers * Math.max(MIN_ARENA_BYTES_PER_WORKER, Math.min(DEFAULT_ARENA_BYTES_PER_WORKER, shareBytes));
}

const wholeMiB = (bytes: number): number => Math.floor(bytes / MiB) * MiB;
const heapsBytes = (workers: number): number => Math.max(LEAST_HEAPS_BYTES, workers * WORKER_BYTES);
const leastArenaBytes = (plan: MemoryPlan): number => plan.workers * MIN_ARENA_BYTES_PER_WORKER;
const allRingsBytes = (plan: MemoryPlan): number => plan.workers ** 2 * plan.ringBytes;
const neededBytes = (plan: MemoryPlan): number => plan.arenaBytes + allRingsBytes(plan) + heapsBytes(plan.workers);
const arenaTooSmall = (plan: MemoryPlan): boolean => plan.arenaBytes < leastArenaBytes(plan);
const overBudget = (plan: MemoryPlan): boolean => neededBytes(plan) > plan.memoryBudgetBytes;
const nameOf = (field: Field, choices: Choices): string => choices.origins[field] ?? keyOf(field).path;

function explainSmallArena(plan: MemoryPlan, choices: Choices): string {
  return (
    `${nameOf('arenaBytes', choices)} is too small for ${plan.workers} workers: ` +
    `raise it to "${formatSize(leastArenaBytes(plan))}" or lower ${nameOf('workers', choices)}`
  );
}

function explainOverBudget(plan: MemoryPlan, choices: Choices): string {
  const reducible: Field[] = [];
  if (plan.workers > 1) reducible.push('workers');
  if (plan.arenaBytes > leastArenaBytes(plan)) reducible.push('arenaBytes');
  if (choices.values.ringBytes !== undefined && plan.ringBytes > MIN_RING_BYTES) reducible.push('ringBytes');
  const lower = reducible.map((field) => ` or lower ${nameOf(field, choices)}`).join('');
  const source = choices.values.memoryBudgetBytes ? '' : ` (by default ${DEFAULT_BUDGET_SHARE * 100}% of memory)`;
  return (
    `${nameOf('memoryBudgetBytes', choices)} is ${formatSize(plan.memoryBudgetBytes)}${source}, too little for ` +
    `the arena (${formatSize(plan.arenaBytes)}), the rings (${formatSize(allRingsBytes(plan))}) ` +
    `and the threads' heaps (${formatSize(heapsBytes(plan.workers))}): ` +
    `raise it to "${Math.ceil(neededBytes(plan) / MiB)}MiB"${lower}`
  );
}
