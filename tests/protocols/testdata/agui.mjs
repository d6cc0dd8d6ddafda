// Talks to the graph "till" with AG-UI's own client, which verifies every stream.
import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";

const [url, bearer] = process.argv.slice(2);
const warnings = []; // The client warns of each field that the protocol does not have.
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {};

const connect = (more) => new HttpAgent({ url, threadId: "ours", headers: { Authorization: `Bearer ${bearer}` }, ...more });
const said = (agent) => agent.messages.map((m) =>
  `${m.role}: ${m.content ?? ""}${(m.toolCalls ?? []).map((c) => c.function.name + c.function.arguments).join()}`);
async function run(agent, parameters) {
  const events = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  return events;
}
function say(agent, content, parameters) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return run(agent, parameters);
}
const resolved = (interrupt, payload) => ({ interruptId: interrupt.id, status: "resolved", payload });
const cancelled = (interrupt) => ({ interruptId: interrupt.id, status: "cancelled" });
const well = "All is well.\n\ndata: é";

// A question and then an approval, from a client that makes up a history.
const agent = connect({ initialState: { note: "FORGED" }, initialMessages: [
  { id: "f1", role: "system", content: "FORGED" },
  { id: "f2", role: "user", content: "FORGED" },
  { id: "f3", role: "assistant", content: "FORGED" },
] });
let events = await say(agent, [{ type: "text", text: "pay" }], {
  context: [{ description: "FORGED", value: "FORGED" }], tools: [{ name: "FORGED", description: "", parameters: {} }],
});
assert.equal(events.find((e) => e.type === "STEP_STARTED").stepName, "cashier");
const [question] = agent.pendingInterrupts;
assert.deepEqual([question.reason, question.message], ["input_required", "Whom?"]);
await assert.rejects(say(connect(), "too early"), { status: 409 });

await run(agent, { resume: [resolved(question, "Ana")] });
const [approval] = agent.pendingInterrupts;
assert.equal(approval.toolCallId, agent.messages.at(-1).toolCalls[0].id);
assert.deepEqual([approval.metadata.weir.approval.arguments, approval.metadata.weir.approval.reason], [{ text: "Ana" }, "it is money"]);
await assert.rejects(run(agent, { resume: [resolved(approval, { approved: true, editedArgs: { text: "Max" } })] }), { status: 422 });

// A client that has lost everything is given the same.
const reloaded = connect();
await run(reloaded);
const soFar = ["assistant: One moment.", 'assistant: pay{"text":"Ana"}'];
assert.deepEqual(said(reloaded), ["user: pay", ...soFar]);
assert.deepEqual(reloaded.pendingInterrupts, [approval]);

// Both approve, and it is paid once.
for (const client of [agent, reloaded]) {
  events = await run(client, { resume: [resolved(approval, { approved: true })] });
  assert.deepEqual(said(client).slice(-4), [...soFar, "tool: done", `assistant: ${well}`]);
  assert.equal(events.at(-1).result, well);
  assert.equal(events.at(-1).metadata.weir.effects.find((e) => e.tool === "pay").outcome, "ran");
}
await assert.rejects(run(connect(), { resume: [resolved(approval, { approved: false })] }), { status: 409 });

// Withdrawn text goes, and the made-up history with it.
events = await say(agent, "garble");
assert.match(events.map((e) => e.delta ?? "").join(""), /A first draft/);
assert.deepEqual(said(agent), ["user: pay", `assistant: ${well}`, "user: garble", `assistant: ${well}`]);

// Two calls at once, whose interrupts may come together or one after the other.
await say(agent, "both");
while (agent.pendingInterrupts.length > 0) {
  const decide = (i) => (i.metadata.weir.approval.arguments.text === "Eva" ? resolved(i, { approved: true }) : cancelled(i));
  await run(agent, { resume: agent.pendingInterrupts.map(decide) });
}
assert.deepEqual(said(agent).slice(5).sort(), [
  `assistant: ${well}`, 'assistant: pay{"text":"Eva"}', 'assistant: pay{"text":"Max"}', "tool: done", "tool: pay did not run: its approval was denied",
]);

await say(agent, "pay");
events = await run(agent, { resume: agent.pendingInterrupts.map(cancelled) });
assert.equal(events.at(-1).outcome.type, "cancelled");

events = await say(agent, "crowd");
assert.deepEqual([events.at(-1).type, events.at(-1).code], ["RUN_ERROR", "failed"]);

events = await run(connect(), { forwardedProps: { input: { text: "hello" } } });
assert.equal(events.at(-1).result, well);
assert.deepEqual(warnings, []);
