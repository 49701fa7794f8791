// Sends one run with one tool call. The arguments are BROKER and PREFIX.
import { randomUUID } from "node:crypto";
import { Producer, stringSerializers } from "@platformatic/kafka";

const [broker, prefix] = process.argv.slice(2);
const agent = "node-agent";
const run = randomUUID();
const events = [
  { type: "tool_call", tool: "refund", ok: true, args: { order: 4411 } },
  { type: "task_outcome", success: true, model_version: "atlas-2", tokens: 8200 },
];

const producer = new Producer({ clientId: agent, bootstrapBrokers: [broker], serializers: stringSerializers });
try {
  await producer.send({
    // One topic and one key keep the agent's order, and with an id a retry counts once.
    messages: events.map((fields) => ({
      topic: `${prefix}.outcomes`,
      key: agent,
      value: JSON.stringify({ ...fields, agent, run_id: run, id: randomUUID(), time: new Date() }),
    })),
  });
} finally {
  await producer.close();
}
