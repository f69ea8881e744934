// Prints batches, one step a line, and resumes after an outage. It needs only the .proto files.
//
//   npm install
//   node batches.mjs HOST:PORT DATASET BATCH_SIZE COUNT

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const RETRY_TIMEOUT_MS = 60_000;

const definition = protoLoader.loadSync("varibatch/v1/service.proto", {
  includeDirs: [fileURLToPath(new URL("../../../proto", import.meta.url))],
  longs: Number, // Exact up to 2^53.
  defaults: true,
});
const { VaribatchService } = grpc.loadPackageDefinition(definition).varibatch.v1;

async function* batches(client, first) {
  const request = { startStep: 0, ...first }; // Always asks for what has not arrived yet.
  let deadline = Date.now() + RETRY_TIMEOUT_MS;
  while (request.count > 0) {
    const call = client.streamBatches(request);
    try {
      for await (const response of call) {
        if (response.plan) request.planId = response.plan.planId;
        for (const batch of response.batches) {
          yield batch;
          request.startStep += 1;
          request.count -= 1;
          deadline = Date.now() + RETRY_TIMEOUT_MS;
        }
      }
    } catch (error) {
      if (error.code !== grpc.status.UNAVAILABLE || Date.now() > deadline) throw error;
      console.error(`resuming at step ${request.startStep}`);
      await sleep(500);
    } finally {
      call.cancel();
    }
  }
}

const [server, dataset, batchSize, count] = process.argv.slice(2);
if (count === undefined) {
  console.error("usage: node batches.mjs HOST:PORT DATASET BATCH_SIZE COUNT");
  process.exit(2);
}
const client = new VaribatchService(server, grpc.credentials.createInsecure(), {
  "grpc.keepalive_time_ms": 30_000,
  "grpc.max_reconnect_backoff_ms": 1_000,
});
const request = { dataset, spec: { batchSize: Number(batchSize) }, count: Number(count) };
for await (const { step, indices } of batches(client, request)) {
  if (!process.stdout.write(`${step} ${indices.join(" ")}\n`)) await once(process.stdout, "drain");
}
client.close();
