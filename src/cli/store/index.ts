export { backup } from './backup.ts';
export { check } from './check.ts';
export { repair } from './repair.ts';
export { resetAdmin } from './reset-admin.ts';
