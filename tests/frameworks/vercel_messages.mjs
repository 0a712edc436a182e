// Writes the Vercel AI SDK's own output for one agent run, which tests/test_answers.py reads.
// To renew it: npm install ai zod && node vercel_messages.mjs > vercel_messages.json
import { createRequire } from "node:module";
import { convertToModelMessages, generateText, readUIMessageStream, simulateReadableStream, stepCountIs, streamText, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

const usage = { inputTokens: { total: 10 }, outputTokens: { total: 4 } };
const call = (id, toolName) => ({ type: "tool-call", toolCallId: id, toolName, input: '{"order":7}' });
const calling = [{ type: "reasoning", text: "Oslo?" }, { type: "text", text: "Looking." }, call("c1", "find_order"), call("c2", "refund")];
const inputSchema = z.object({ order: z.number() });
const tools = {
  find_order: tool({ inputSchema, execute: async () => ({ status: "sent" }) }),
  refund: tool({ inputSchema, execute: async () => { throw new Error("too late"); } }),
};

function chunks(part, id) {
  if (part.type === "tool-call") return [part];
  return [{ type: `${part.type}-start`, id }, { type: `${part.type}-delta`, id, delta: part.text }, { type: `${part.type}-end`, id }];
}

function agent(lastContent, lastReason) {
  const turns = [[calling, "tool-calls"], [lastContent, lastReason]];
  const next = () => {
    const [content, unified] = turns.shift();
    return { content, finishReason: { unified }, usage, warnings: [] };
  };
  const doStream = async () => {
    const { content, finishReason } = next();
    const events = [...content.flatMap((part, index) => chunks(part, `p${index}`)), { type: "finish", finishReason, usage }];
    return { stream: simulateReadableStream({ chunks: events }) };
  };
  const model = new MockLanguageModelV3({ doGenerate: async () => next(), doStream });
  return { model, tools, prompt: "Where is order 7?", stopWhen: stepCountIs(3) };
}

const answer = [{ type: "text", text: "It was sent." }];
const result = await generateText(agent(answer, "stop"));
let reply;
const stream = streamText(agent(answer, "stop")).toUIMessageStream({ onError: (error) => error.message });
for await (reply of readUIMessageStream({ stream }));
const uiMessages = [{ id: "u1", role: "user", parts: [{ type: "text", text: "Where is order 7?" }] }, reply];

const samples = {
  version: createRequire(import.meta.url)("ai/package.json").version,
  result,
  responseMessages: result.response.messages,
  uiMessages,
  modelMessages: await convertToModelMessages(uiMessages),
  cutOff: await generateText(agent(answer, "length")),
  filtered: await generateText(agent([], "content-filter")),
};
const lines = Object.entries(samples).map(([name, value]) => `"${name}": ${JSON.stringify(value)}`);
console.log(`{\n${lines.join(",\n")}\n}`);
