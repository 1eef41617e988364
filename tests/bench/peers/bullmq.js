// BullMQ with bulk submission and many jobs at once.
import { Queue, Worker } from "bullmq";
import { address, handler, measure } from "./measure.js";

const connection = { host: "127.0.0.1", port: Number(address) };
const queue = new Queue("load", { connection, defaultJobOptions: { removeOnComplete: true } });
const worker = new Worker("load", handler, { connection, concurrency: 200 });
await worker.waitUntilReady();
await measure({
  submit: (size) => queue.addBulk(Array(size).fill({ name: "noop", data: {} })),
  unfinished: () => queue.getJobCountByTypes("waiting", "active", "failed"),
});
await worker.close();
await queue.close();
