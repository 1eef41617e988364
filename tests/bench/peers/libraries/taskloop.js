// The TypeScript library, with taskloop-worker serving taskloop_jobs.js.
import { measureSteps, measureTasks, PAYLOAD, role, slots } from "./load.js";
import { app, noop, steps } from "./taskloop_jobs.js";

const handles = [];
if (role === "steps") {
  await measureSteps(async () => (await steps.submit(PAYLOAD)).result());
} else {
  await measureTasks({
    submitOne: async () => handles.push(await noop.submit(PAYLOAD)),
    submitMany: async (length) =>
      handles.push(...(await app.submitAll(Array.from({ length }, () => noop.call(PAYLOAD))))),
    // They start in order, so only the last that fit in the slots can end last.
    finish: () => {
      const byId = handles.splice(0).sort((a, b) => a.id - b.id);
      return app.results(byId.slice(-slots));
    },
  });
}
await app.close();
