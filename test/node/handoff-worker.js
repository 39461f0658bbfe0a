// Echoes each socket through one buffer, after a greeting that names this worker and the peer's address.
import { parentPort, workerData } from 'node:worker_threads';

const { moduleUrl, port, index, counts } = workerData;
const { receiveSockets } = await import(moduleUrl);
const buffer = Buffer.alloc(4096);

receiveSockets(port, (open) => {
  Atomics.add(counts, 0, 1);
  const socket = open({
    buffer,
    callback(length, view) {
      socket.pause();
      socket.write(Buffer.from(view.subarray(0, length)), () => socket.resume());
    },
  });
  socket.on('error', () => {}).on('close', () => Atomics.add(counts, 1, 1));
  socket.setNoDelay(true).write(`${index} ${socket.remoteAddress} `);
});
parentPort.postMessage('ready');
parentPort.once('message', () => {
  parentPort.postMessage('hanging');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
});
