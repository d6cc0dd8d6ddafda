// Talks to a graph with the official client, knowing only the graph's address and a client's secret.
import assert from "node:assert/strict";
import { ListTasksRequest, SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const [url, secret] = process.argv.slice(2);
const client = await new ClientFactory().createFromUrl(url);
const card = await client.getAgentCard();
assert.equal(card.description, "Plans trips.");

const { tokenUrl, scopes } = card.securitySchemes.oauth.scheme.value.flows.flow.value;
const issued = await fetch(tokenUrl, {
  method: "POST",
  headers: { Authorization: `Basic ${btoa(`shop:${secret}`)}` },
  body: new URLSearchParams({ grant_type: "client_credentials", scope: Object.keys(scopes).join(" "), audience: card.name }),
});
const options = { serviceParameters: { Authorization: `Bearer ${(await issued.json()).access_token}` } };

const textOf = ({ parts }) => parts[0].content.value;
const message = (text, ids) => SendMessageRequest.fromJSON({ message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }], ...ids } });

// follow applies a stream's events to its task, as a client that shows it would.
async function follow(stream) {
  let task, text = "";
  for await (const { payload: { $case, value } } of stream) {
    assert.equal($case === "task", task === undefined, "a stream has its task first, and only then");
    if ($case === "task") task = value;
    if ($case === "statusUpdate") task.status = value.status;
    if ($case === "artifactUpdate") {
      text = (value.append ? text : "") + textOf(value.artifact);
      console.log(`${value.lastChunk ? "answer" : "draft"}: ${text}`);
    }
  }
  return { ...task, text };
}

await assert.rejects(client.sendMessage(message("No token.")), /401/);

const asked = await follow(client.sendMessageStream(message("Plan a trip."), options));
assert.equal(asked.status.state, TaskState.TASK_STATE_INPUT_REQUIRED);
assert.equal(textOf(asked.status.message), "Where to? (message 1)");

const done = await follow(client.sendMessageStream(message("Faro", { taskId: asked.id }), options));
assert.deepEqual([done.id, done.contextId, done.status.state, done.text], [asked.id, asked.contextId, TaskState.TASK_STATE_COMPLETED, "Off to Faro."]);
assert.equal(textOf((await client.getTask({ id: done.id }, options)).artifacts[0]), "Off to Faro.");

const next = await client.sendMessage(message("And another.", { contextId: asked.contextId }), options);
assert.equal(textOf(next.status.message), "Where to? (message 2)", "the context remembers");

const updates = client.resubscribeTask({ id: next.id }, options);
assert.equal((await updates.next()).value.payload.value.status.state, TaskState.TASK_STATE_INPUT_REQUIRED);
await client.cancelTask({ id: next.id }, options);
let last;
for await (last of updates);
assert.equal(last.payload.value.status.state, TaskState.TASK_STATE_CANCELED);
await assert.rejects(client.cancelTask({ id: done.id }, options), { name: "TaskNotCancelableError" });

const { tasks } = await client.listTasks(ListTasksRequest.fromJSON({ contextId: asked.contextId }), options);
assert.deepEqual(tasks.map((task) => [task.id, task.status.state]), [[next.id, TaskState.TASK_STATE_CANCELED], [done.id, TaskState.TASK_STATE_COMPLETED]]);
console.log(`thread ${asked.contextId}`);
