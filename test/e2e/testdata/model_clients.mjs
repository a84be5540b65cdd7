// Drives porta's model proxy with the vendors' own clients, and prints what each call gave, as JSON.
// Usage: node model_clients.mjs TOOLS URL TOKEN...  Each way of calling takes a token, and goes on until it is stopped.
import { createRequire } from "node:module";

const [tools, url, ...tokens] = process.argv.slice(2);
const require = createRequire(`${tools}/`);
/** @type {typeof import("openai")} */
const { OpenAI } = require("openai");
/** @type {typeof import("@anthropic-ai/sdk")} */
const { Anthropic } = require("@anthropic-ai/sdk");

/** @type {{ role: "user", content: string }[]} */
const messages = [{ role: "user", content: "Hello" }];
/**
 * @template Event
 * @param {Promise<AsyncIterable<Event>>} stream
 * @param {(event: Event) => string | null | undefined} textOf
 */
const gather = async (stream, textOf) => {
  let text = "";
  for await (const event of await stream) text += textOf(event) ?? "";
  return text;
};
/** @param {{ type: string, text?: string }} [part] */
const textIn = (part) => part?.text;
/** @typedef {{ openai: InstanceType<typeof OpenAI>, anthropic: InstanceType<typeof Anthropic> }} Clients */
/** @type {Record<string, (clients: Clients) => Promise<string | null | undefined>>} */
const ways = {
  responses: async ({ openai }) => (await openai.responses.create({ model: "m", input: messages, stream: false })).output_text,
  "responses, streamed": ({ openai }) =>
    gather(openai.responses.create({ model: "m", input: messages, stream: true }), (e) =>
      "item" in e && e.item.type === "message" ? textIn(e.item.content[0]) : "",
    ),
  chat: async ({ openai }) => (await openai.chat.completions.create({ model: "m", messages, stream: false })).choices[0].message.content,
  "chat, streamed": ({ openai }) =>
    gather(
      openai.chat.completions.create({ model: "m", messages, stream: true, stream_options: { include_usage: true } }),
      (e) => e.choices[0]?.delta.content,
    ),
  messages: async ({ anthropic }) => textIn((await anthropic.messages.create({ model: "m", max_tokens: 99, messages, stream: false })).content[0]),
  "messages, streamed": ({ anthropic }) => anthropic.messages.stream({ model: "m", max_tokens: 99, messages }).finalText(),
};

/** @type {Record<string, { replies: unknown[], sent: number, error?: string }>} */
const report = {};
for (const [name, call] of Object.entries(ways)) {
  report[name] = { replies: [], sent: 0 };
  const seen = report[name];
  const options = {
    apiKey: tokens.shift(),
    /** @type {typeof fetch} */
    fetch: (...request) => {
      seen.sent++;
      return fetch(...request);
    },
  };
  const clients = {
    openai: new OpenAI({ ...options, baseURL: `${url}/v1/apis/openai/v1` }),
    anthropic: new Anthropic({ ...options, baseURL: `${url}/v1/apis/anthropic` }),
  };
  try {
    while (seen.replies.length < 10) seen.replies.push(await call(clients));
  } catch (error) {
    seen.error = error instanceof Error ? error.message : String(error);
  }
}
console.log(JSON.stringify(report));
