// Runs its arguments as a command on the server, and shows the output as it comes.

import { credentials, Metadata } from "@grpc/grpc-js";
import { type Execution, Execution_State, Output_Stream } from "./out/generated/taskloop/v1/task";
import {
  type Event,
  SubmitRequest,
  TaskServiceClient,
} from "./out/generated/taskloop/v1/task_service";

async function run(argv: string[]): Promise<void> {
  const address = process.env.TASKLOOP_SERVER ?? "127.0.0.1:7717";
  const tasks = new TaskServiceClient(address, credentials.createInsecure());
  const metadata = new Metadata();
  metadata.set("authorization", `Bearer ${process.env.TASKLOOP_TOKEN ?? ""}`);

  const request = SubmitRequest.create({ task: { command: { argv } } });
  const events: AsyncIterable<Event> = tasks.submit(request, metadata);
  let latest: Execution | undefined;
  for await (const { output, execution } of events) {
    if (output) {
      const isStderr = output.stream === Output_Stream.STREAM_STDERR;
      (isStderr ? process.stderr : process.stdout).write(output.data);
    }
    latest = execution ?? latest;
  }
  if (latest?.state !== Execution_State.STATE_SUCCEEDED) throw new Error(latest?.message);
}

run(process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
