// Serves the page, and passes its requests on to Weir. The token stays here.
// See docs/ag-ui.md for how to start it.
import { createHash, randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

const { AUTH, API, SECRET, PORT = 8090 } = process.env;
const files = { "/": ["index.html", "text/html"], "/bundle.js": ["bundle.js", "text/javascript"] };

async function token() {
  const response = await fetch(`${AUTH}/token`, {
    method: "POST",
    headers: { Authorization: `Basic ${btoa(`page:${SECRET}`)}` },
    body: new URLSearchParams({ grant_type: "client_credentials", audience: "travel" }),
  });
  if (!response.ok) throw new Error(`no token: ${await response.text()}`);
  return (await response.json()).access_token;
}

async function chat(request, response, user) {
  const { threadId, runId, messages, resume } = await json(request);
  // To Weir all visitors are one caller, so each gets threads of their own here.
  const thread = createHash("sha256").update(JSON.stringify([user, threadId])).digest("hex");
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const events = await fetch(`${API}/travel/ag-ui`, {
    method: "POST",
    headers: { Authorization: `Bearer ${await token()}`, "Content-Type": "application/json" },
    body: JSON.stringify({ threadId: thread, runId, messages: messages.slice(-1), resume }),
    signal: gone.signal,
  });
  response.writeHead(events.status, { "Content-Type": events.headers.get("Content-Type") });
  await pipeline(events.body, response);
}

const server = createServer(async (request, response) => {
  // A cookie stands in for your own sign-in.
  const user = request.headers.cookie?.match(/\bvisitor=([\w-]+)/)?.[1];
  try {
    if (request.method === "POST" && request.url === "/chat" && user) return await chat(request, response, user);
    if (!files[request.url]) return response.writeHead(404).end();
    const [name, type] = files[request.url];
    const body = await readFile(new URL(name, import.meta.url));
    response.writeHead(200, { "Content-Type": type, "Set-Cookie": `visitor=${user ?? randomUUID()}; HttpOnly; SameSite=Strict` }).end(body);
  } catch (error) {
    console.error(error.message);
    response.destroy();
  }
});
server.listen(PORT, "127.0.0.1", () => console.log(`Open http://127.0.0.1:${server.address().port}`));
