// Has the conversation of ../script_test.go through one SDK, and prints its outcome as JSON.
// Usage: node caller.js openai|anthropic URL KEY MODEL true|false

/**
 * @typedef {{id: string, name: string, arguments: string}} Call
 * @typedef {{text: string, calls: Call[], stop: string, in: number, out: number}} Turn
 * @typedef {{list: () => AsyncIterable<{id: string}>, ask: () => Promise<Turn>}} Conversation
 */

const [sdk, url, apiKey, model, streamed] = process.argv.slice(2);
const stream = streamed === "true";

const system = "You plan trips.";
const question = { type: "text", text: "Where is this, and how is the weather?" };
const picture = "iVBORw0KGgoAAAANSUhEUg==";
const toolNames = ["weather", "clock"];
const schema = { type: "object", properties: { city: { type: "string" } } };
const resultOf = (/** @type {Call} */ call) => `result of ${call.id}`;

/** @returns {Promise<Conversation>} */
async function openai() {
  const { default: OpenAI } = await import("openai");
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey });
  const image = { type: "image_url", image_url: { url: `data:image/png;base64,${picture}` } };
  const messages = [{ role: "system", content: system }, { role: "user", content: [question, image] }];
  const params = { model, messages, tools: toolNames.map((name) => ({ type: "function", function: { name, parameters: schema } })) };
  async function ask() {
    const { choices: [{ message, finish_reason }], usage } = stream
      ? await client.chat.completions.stream({ ...params, stream_options: { include_usage: true } }).finalChatCompletion()
      : await client.chat.completions.create(params);
    const calls = (message.tool_calls ?? []).map((c) => ({ id: c.id, name: c.function.name, arguments: c.function.arguments }));
    messages.push(
      { role: message.role, content: message.content, tool_calls: message.tool_calls },
      ...calls.map((call) => ({ role: "tool", tool_call_id: call.id, content: resultOf(call) })),
    );
    const stop = { tool_calls: "tools", stop: "end" }[finish_reason];
    return { text: message.content ?? "", calls, stop, in: usage.prompt_tokens, out: usage.completion_tokens };
  }
  return { list: () => client.models.list(), ask };
}

/** @returns {Promise<Conversation>} */
async function anthropic() {
  const { default: Anthropic } = await import("@anthropic-ai/sdk");
  const client = new Anthropic({ baseURL: url, apiKey });
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: picture } };
  const messages = [{ role: "user", content: [question, image] }];
  const params = { model, system, messages, max_tokens: 1024, tools: toolNames.map((name) => ({ name, input_schema: schema })) };
  async function ask() {
    const { content, stop_reason, usage } = await (stream ? client.messages.stream(params).finalMessage() : client.messages.create(params));
    const calls = content.filter((b) => b.type === "tool_use").map((b) => ({ id: b.id, name: b.name, arguments: JSON.stringify(b.input) }));
    messages.push(
      { role: "assistant", content },
      { role: "user", content: calls.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: resultOf(call) })) },
    );
    const stop = { tool_use: "tools", end_turn: "end" }[stop_reason];
    const text = content.map((b) => b.text ?? "").join("");
    return { text, calls, stop, in: usage.input_tokens + usage.cache_read_input_tokens, out: usage.output_tokens };
  }
  return { list: () => client.models.list(), ask };
}

const conversation = await { openai, anthropic }[sdk]();
const outcome = { models: [], turns: [] };
try {
  for await (const { id } of conversation.list()) outcome.models.push(id);
  do outcome.turns.push(await conversation.ask());
  while (outcome.turns.at(-1).stop === "tools");
} catch (error) {
  Object.assign(outcome, { error: error.message, status: error.status, category: error.headers?.get("x-gateway-error") });
}
console.log(JSON.stringify(outcome));
