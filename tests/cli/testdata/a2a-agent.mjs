// An agent on the official SDK. It prints what it is asked to do, and finishes its tasks after a POST to /finish.
import express from "express";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";

let finish;
const finished = new Promise((resolve) => (finish = resolve));
const open = new Map();
const textOf = (message) => message.parts[0].content.value;
const status = (ids, state) => AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status: { state } }));

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const ids = { taskId, contextId }, city = textOf(userMessage);
    open.set(taskId, { ids, city });
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } })));
    console.log(`task for ${city} is ${taskId}`);
    await finished;
    if (!open.delete(taskId)) return;
    const artifact = { artifactId: "forecast", parts: [{ text: `Sun in ${city}` }] };
    bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ ...ids, artifact })));
    bus.publish(status(ids, "TASK_STATE_COMPLETED"));
  },
  async cancelTask(taskId, bus) {
    const { ids, city } = open.get(taskId);
    open.delete(taskId);
    console.log(`cancelled ${city}`);
    bus.publish(status(ids, "TASK_STATE_CANCELED"));
  },
};

// The answer to a message about Porto never leaves, though its task has begun.
class Handler extends DefaultRequestHandler {
  async sendMessage(request, context) {
    const task = await super.sendMessage(request, context);
    if (textOf(request.message) !== "Porto") return task;
    console.log("held Porto");
    return new Promise(() => {});
  }
}

const app = express();
const server = app.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = AgentCard.fromJSON({
    name: "weather", description: "Forecasts.", version: "1", capabilities: {},
    supportedInterfaces: [{ url: `${url}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    securitySchemes: { key: { apiKeySecurityScheme: { location: "header", name: "X-Key" } } },
  });
  const handler = new Handler(card, new InMemoryTaskStore(), executor);
  app.post("/finish", (_, response) => response.end(finish()));
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: handler }));
  app.use("/rpc", (request, response, next) => (request.get("X-Key") === "the-key" ? next() : response.sendStatus(401)));
  app.use("/rpc", jsonRpcHandler({ requestHandler: handler, userBuilder: UserBuilder.noAuthentication }));
  console.log(`${url} is ready`);
});
