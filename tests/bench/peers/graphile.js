// graphile-worker with the settings of https://worker.graphile.org/docs/performance.
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import { address, handler, measure } from "./measure.js";

const logger = new Logger(() => () => {});
const preset = {
  worker: {
    connectionString: address,
    concurrentJobs: 24,
    maxPoolSize: 25,
    localQueue: { size: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  },
};

const runner = await run({ preset, logger, taskList: { noop: handler }, parsedCronItems: [] });
const utils = await makeWorkerUtils({ preset, logger });
await measure({
  // addJobs would also fetch every new row.
  submit: (size) =>
    utils.withPgClient((client) =>
      client.query(
        `select count(*) from graphile_worker.add_jobs(array(
           select json_populate_record(null::graphile_worker.job_spec, spec)
           from json_array_elements($1::json) spec))`,
        [JSON.stringify(Array(size).fill({ identifier: "noop", payload: {} }))],
      ),
    ),
  unfinished: () =>
    utils.withPgClient(
      async (client) =>
        (await client.query("select from graphile_worker._private_jobs limit 1")).rowCount,
    ),
});
await runner.stop();
await utils.release();
