// Writes the vercel*.txt streams with the Vercel AI SDK and its mock model.
// In an empty folder: npm install --legacy-peer-deps ai zod ai4@npm:ai@4, copy this file there, and run it with the output folder.
import { writeFileSync } from "node:fs";
import { createUIMessageStream, createUIMessageStreamResponse, jsonSchema, simulateReadableStream, stepCountIs, streamText, tool } from "ai";
import * as mocks from "ai/test";
import * as old from "ai4";
import { MockLanguageModelV1 } from "ai4/test";

const save = async (name, response) => writeFileSync(`${process.argv[2]}/${name}.txt`, await response.text());
const steps = (Model, ...lists) => new Model({ doStream: async () => ({ stream: simulateReadableStream({ chunks: lists.shift() }), rawCall: {} }) });
const schema = { type: "object", properties: { order: { type: "string" } } };
const execute = async () => ({ days: 30 });
const quiet = { prompt: "How long?", onError: () => {} };

const usage = { inputTokens: { total: 3 }, outputTokens: { total: 5 } };
const finish = (reason) => ({ type: "finish", finishReason: { unified: reason, raw: reason }, usage });
const block = (kind, ...pieces) => [{ type: `${kind}-start`, id: kind }, ...pieces.map((delta) => ({ type: `${kind}-delta`, id: kind, delta })), { type: `${kind}-end`, id: kind }];
const tools = { lookup: tool({ inputSchema: jsonSchema(schema), execute }) };
const run = (...lists) => streamText({ ...quiet, model: steps(mocks.MockLanguageModelV3, ...lists), tools, stopWhen: stepCountIs(3) });
const call = [
  { type: "tool-input-start", id: "c1", toolName: "lookup" },
  { type: "tool-input-delta", id: "c1", delta: '{"order":"A1"}' },
  { type: "tool-input-end", id: "c1" },
  { type: "tool-call", toolCallId: "c1", toolName: "lookup", input: '{"order":"A1"}' },
];
const source = { sourceType: "url", id: "s1", url: "https://example.com/policy", title: "Policy" };
const agent = run(
  [...block("reasoning", "Secret plan."), ...block("text", "Let me look."), ...call, finish("tool-calls")],
  [{ type: "source", ...source }, ...block("text", "Within ", "30 ", "days."), finish("stop")],
);
const withStatus = createUIMessageStream({
  execute: ({ writer }) => {
    writer.write({ type: "data-status", data: { text: "Searching" }, transient: true });
    writer.merge(agent.toUIMessageStream({ sendSources: true }));
  },
});
await save("vercel_agent", createUIMessageStreamResponse({ stream: withStatus }));
await save("vercel_length", run([...block("text", "Within "), finish("length")]).toUIMessageStreamResponse());
await save("vercel_error", run([...block("text", "Within "), { type: "error", error: "overloaded" }]).toUIMessageStreamResponse());

const oldFinish = (finishReason) => ({ type: "finish", finishReason, usage: { promptTokens: 3, completionTokens: 5 } });
const text = (...pieces) => pieces.map((textDelta) => ({ type: "text-delta", textDelta }));
const oldTools = { lookup: old.tool({ parameters: old.jsonSchema(schema), execute }) };
const oldRun = (...lists) =>
  old.streamText({ ...quiet, model: steps(MockLanguageModelV1, ...lists), tools: oldTools, maxSteps: 3 }).toDataStreamResponse({ sendReasoning: true, sendSources: true });
const oldCall = { type: "tool-call", toolCallType: "function", toolCallId: "c1", toolName: "lookup", args: '{"order":"A1"}' };
await save("vercel4_agent", oldRun(
  [{ type: "reasoning", textDelta: "Secret plan." }, ...text("Let me look."), oldCall, oldFinish("tool-calls")],
  [{ type: "source", source }, ...text("Within ", "30 ", "days."), oldFinish("stop")],
));
await save("vercel4_length", oldRun([...text("Within "), oldFinish("length")]));
await save("vercel4_error", oldRun([...text("Within "), { type: "error", error: "overloaded" }]));
