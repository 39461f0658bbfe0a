import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { adminOf, createUser, createVhost } from '../access/fixture.ts';
import { startBroker } from '../support/broker.ts';
import { connect, drain, openChannel, send, textsOf } from '../support/client.ts';
import { edit } from './files.ts';
