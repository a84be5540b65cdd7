// A support chat in the terminal, over MCP through porta.
//
//   npm install && PORTA_APP_TOKEN=... OPENAI_API_KEY=... MODEL=... npm start -- A-1
//
// In a product, `main` is your backend, `answer` is the agent and `confirm` is the
// customer's screen. Each holds one token, and only the agent's goes near the model.

import { createInterface } from "node:readline";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";
import OpenAI from "openai";

const portaURL = process.env.PORTA_URL ?? "http://127.0.0.1:8420";
const prompt = "You are an internet provider's assistant. Never say that a queued request is done.";
const maxSteps = 8;

interface Conversation {
  id: string;
  agent_token: string;
  confirm_token: string;
}

interface PortaRequest {
  id: string;
  state: string;
  /** All that the person must see. Its first line says what will happen, and holds no word of the model's. */
  text: string;
  hash: string;
}

/** An RFC 9457 problem document from porta. */
class Problem extends Error {}

function required(variable: string): string {
  const value = process.env[variable];
  if (!value) throw new Error(`set ${variable}`);
  return value;
}

/** POSTs a body to porta, or else GETs. */
async function porta<Reply>(path: string, token: string, body?: object): Promise<Reply> {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const reply = await fetch(portaURL + path, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  if (!reply.ok) throw new Problem(`${reply.status} ${await reply.text()}`);
  return (await reply.json()) as Reply;
}

const terminal = createInterface({ input: process.stdin });
const lines = terminal[Symbol.asyncIterator]();

async function ask(question: string): Promise<string> {
  process.stdout.write(question);
  return (await lines.next()).value ?? "";
}

/** Returns what the model should read of a call. One that was refused, or that waits, has a result too. */
async function call(mcp: Client, name: string, args: string): Promise<string> {
  let parsed: Record<string, unknown>;
  try {
    parsed = JSON.parse(args);
  } catch {
    return "The arguments are not JSON.";
  }
  const result = CallToolResultSchema.parse(await mcp.callTool({ name, arguments: parsed }));
  return result.content.map((block) => (block.type === "text" ? block.text : "")).join("\n");
}

/** Lets the model call tools until it has something to say. porta decides each call. */
async function answer(mcp: Client, model: OpenAI, messages: OpenAI.ChatCompletionMessageParam[]): Promise<string> {
  const tools = (await mcp.listTools()).tools.map(({ name, description, inputSchema }) => ({
    type: "function" as const,
    function: { name, description, parameters: inputSchema },
  }));
  for (let step = 0; step < maxSteps; step++) {
    const message = (await model.chat.completions.create({ model: required("MODEL"), messages, tools })).choices[0]?.message;
    if (!message) break;
    messages.push(message);
    if (!message.tool_calls?.length) return message.content ?? "";
    for (const wanted of message.tool_calls.filter((one) => one.type === "function")) {
      const content = await call(mcp, wanted.function.name, wanted.function.arguments);
      messages.push({ role: "tool", tool_call_id: wanted.id, content });
    }
  }
  return "I could not finish that.";
}

/** Puts each waiting request to the customer, in porta's words, and returns their ids. */
async function confirm(confirmToken: string): Promise<string[]> {
  const requests = await porta<PortaRequest[]>("/v1/requests", confirmToken);
  for (const { id, text, hash } of requests) {
    const choice = (await ask(`\n${text}\nApprove? [y/N] `)) === "y" ? "approve" : "deny";
    // The hash binds the answer to what was shown.
    console.log((await porta<PortaRequest>(`/v1/requests/${id}/${choice}`, confirmToken, { hash })).state);
  }
  return requests.map(({ id }) => id);
}

/** Chats with the customer of an account, which your own sign-in has established. */
async function main(account: string | undefined): Promise<void> {
  const appToken = required("PORTA_APP_TOKEN");
  const conversation = await porta<Conversation>("/v1/conversations", appToken, { account, profile: "customer" });
  const requestInit = { headers: { Authorization: `Bearer ${conversation.agent_token}` } };
  const mcp = new Client({ name: "helpbot", version: "1" });
  await mcp.connect(new StreamableHTTPClientTransport(new URL("/mcp", portaURL), { requestInit }));

  const model = new OpenAI();
  const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "system", content: prompt }];
  for (let said = await ask("> "); said; said = await ask("> ")) {
    try {
      // The limits apply here, before the model costs anything.
      await porta(`/v1/conversations/${conversation.id}/turns`, appToken, { message: said });
      messages.push({ role: "user", content: said });
      // The model's own text could drive the terminal, and so hide the confirmation that follows.
      const reply = { text: await answer(mcp, model, messages) };
      console.log((await porta<typeof reply>(`/v1/conversations/${conversation.id}/replies`, appToken, reply)).text);
      for (const request of await confirm(conversation.confirm_token)) {
        const outcome = await call(mcp, "porta_outcome", JSON.stringify({ request }));
        messages.push({ role: "user", content: `The outcome of request ${request}: ${outcome}` });
      }
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      console.error(error.message);
    }
  }
  await mcp.close();
  terminal.close();
}

await main(process.argv[2]);
