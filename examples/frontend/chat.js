import { HttpAgent } from "@ag-ui/client";

const $ = (id) => document.getElementById(id);
const returning = Boolean(sessionStorage.thread);
const agent = new HttpAgent({ url: "/chat", threadId: (sessionStorage.thread ??= crypto.randomUUID()) });

// A model's words may be a stranger's, so they are only ever set as text.
function line(kind, text) {
  return Object.assign(document.createElement("p"), { className: kind, textContent: text });
}

agent.subscribe({
  onMessagesChanged({ messages }) {
    $("messages").replaceChildren(...messages.flatMap((m) => [
      ...(m.content ? [line(m.role, m.content)] : []),
      ...(m.toolCalls ?? []).map((call) => line("call", `${call.function.name} ${call.function.arguments}`)),
    ]));
  },
  onRunErrorEvent({ event }) {
    $("error").textContent = event.message;
    agent.pendingInterrupts = [];
  },
});

// submitted shows a form, and gives the value of the button with which it is sent.
function submitted(form) {
  form.hidden = false;
  form.querySelector("input")?.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      form.hidden = true;
      resolve(event.submitter.value);
    };
  });
}

async function typed(question) {
  $("question").textContent = question;
  $("text").value = "";
  await submitted($("say"));
  return $("text").value;
}

async function answer(interrupt) {
  if (interrupt.reason !== "tool_call") return typed(interrupt.message);
  const approval = interrupt.metadata.weir.approval;
  const why = approval.reason ?? approval.violations?.map((v) => v.explanation).join("; ");
  $("asks").textContent = why ? `${interrupt.message} (${why})` : interrupt.message;
  $("arguments").textContent = JSON.stringify(approval.arguments, null, 2);
  return { approved: (await submitted($("approval"))) === "approve" };
}

// run follows the agent, through its questions and approvals, to the end of its reply.
async function run() {
  $("error").textContent = "";
  try {
    await agent.runAgent();
    while (agent.pendingInterrupts.length > 0) {
      const resume = [];
      for (const interrupt of agent.pendingInterrupts) {
        resume.push({ interruptId: interrupt.id, status: "resolved", payload: await answer(interrupt) });
      }
      await agent.runAgent({ resume });
    }
  } catch (error) {
    agent.pendingInterrupts = [];
    if (error.status !== 404) $("error").textContent = `${error.message} Reload the page to go on.`;
  }
}

if (returning) await run(); // With no new message, Weir sends the thread as it has it.
for (;;) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content: await typed("") });
  await run();
}
