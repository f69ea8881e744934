// Prints batches and resumes after an outage. It needs only the .proto files. Each line has a step
// and the rows of one of its micro-batches.
//
//   npm install
//   node batches.mjs HOST:PORT DATASET BATCH_SIZE COUNT [MICRO_BATCHES]

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const RETRY_TIMEOUT_MS = 60_000;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\]):\d+$/i;

const definition = protoLoader.loadSync("varibatch/v1/service.proto", {
  includeDirs: [fileURLToPath(new URL("../../../proto", import.meta.url))],
  longs: Number, // Exact up to 2^53.
  defaults: true,
});
const { VaribatchService } = grpc.loadPackageDefinition(definition).varibatch.v1;

async function* batches(client, first) {
  // Always asks for what has not arrived yet.
  const request = { startStep: 0, reportProgress: true, ...first };
  let lastHeard = Date.now();
  while (request.count > 0) {
    const call = client.streamBatches(request);
    let failure = new Error("the stream ended early");
    try {
      for await (const response of call) {
        if (response.plan && !request.planId) {
          request.planId = response.plan.planId;
          for (const warning of response.plan.warnings) console.error(`warning: ${warning}`);
        }
        for (const batch of response.batches) {
          yield batch;
          request.startStep += 1;
          request.count -= 1;
        }
        // Progress, before or after the plan, shows that the server is working.
        if (!response.plan) lastHeard = Date.now();
      }
    } catch (error) {
      // The server's own refusals have a reason. A proxy may cut a stream with any status.
      const wasCut = request.planId && error.metadata?.get("varibatch-reason").length === 0;
      if (!wasCut && error.code !== grpc.status.UNAVAILABLE) throw error;
      failure = error;
    } finally {
      call.cancel();
    }
    if (request.count === 0) return;
    if (Date.now() - lastHeard > RETRY_TIMEOUT_MS) throw failure;
    console.error(`resuming at step ${request.startStep}`);
    await sleep(500);
  }
}

const [server, dataset, batchSize, count, microBatches] = process.argv.slice(2);
if (count === undefined) {
  console.error("usage: node batches.mjs HOST:PORT DATASET BATCH_SIZE COUNT [MICRO_BATCHES]");
  process.exit(2);
}
const client = new VaribatchService(server, grpc.credentials.createInsecure(), {
  "grpc.keepalive_time_ms": 30_000,
  "grpc.max_reconnect_backoff_ms": 1_000,
  "grpc.enable_http_proxy": LOOPBACK.test(server) ? 0 : 1, // A proxy's loopback is not ours.
});
const spec = { batchSize: Number(batchSize) };
if (microBatches !== undefined) spec.microBatches = Number(microBatches);
for await (const batch of batches(client, { dataset, spec, count: Number(count) })) {
  for (const { step, indices } of batch.parts.length ? batch.parts : [batch]) {
    const line = `${step} ${indices.join(" ")}\n`;
    if (!process.stdout.write(line)) await once(process.stdout, "drain");
  }
}
client.close();
