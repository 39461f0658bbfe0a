/** The longest routing key. */
export const MAX_KEY_BYTES = 255;

/** The channels of keyspace notifications: a queue's name follows the first, and an event's the second. */
export const KEYSPACE_PREFIX = '__keyspace@0__:';
export const KEYEVENT_PREFIX = '__keyevent@0__:';
