// Whatever is exported here can never be taken back. test/surface.test.ts holds the list.
export { type Action, type ActionContext, on } from "./actions/action.ts";
export {
  type ChatFailure,
  type ChatRequest,
  type ChatResponse,
  type EventType,
  event,
  events,
  type ToolRequest,
  type ToolResponse,
} from "./actions/event.ts";
export type { ConnectionOptions, ModelOption, ModelSetup } from "./agents/model-option.ts";
export type { ReactOptions } from "./agents/react-options.ts";
export type { Resources } from "./agents/resources.ts";
export type { SecretResolver } from "./agents/secrets.ts";
export type { WorkflowOptions } from "./agents/workflow-definition.ts";
export { type ActionAgentOptions, actionAgent } from "./api/action-agent.ts";
export type { Agent, AsToolOptions, Runtime } from "./api/agent.ts";
export { type ReactAgent, reactAgent } from "./api/react-agent.ts";
export { runtime } from "./api/runtime.ts";
export type { RuntimeOptions } from "./api/runtime-options.ts";
export { react, type SignatureAgent, type SignatureOptions } from "./api/signature-agent.ts";
export { listNodeTypes, validateWorkflow, workflow } from "./api/workflow.ts";
export type { ClusterOptions } from "./cluster/restate.ts";
export { TreadleError } from "./core/errors.ts";
export type { RunEvent } from "./core/events.ts";
export type { Json, JsonObject, JsonSchema } from "./core/json.ts";
export type { Message, Part, ToolCall } from "./core/messages.ts";
export type { Middleware } from "./core/middleware.ts";
export type {
  Delta,
  Model,
  ModelFailure,
  ModelReply,
  ModelRequest,
  ModelTraits,
  Notice,
  Sampling,
} from "./core/model.ts";
export type { Reason } from "./core/reason.ts";
export type { Result, Status, TraceCall, TraceTurn } from "./core/result.ts";
export type { Decision, DecisionOutcome, ReviewRequest } from "./core/review.ts";
export type { Schema } from "./core/schema.ts";
export type { Store } from "./core/store.ts";
export type { Guard, Memory, Register, RunContext, Tool, ToolContext, ToolSource } from "./core/tool.ts";
export type { Budget, Price, Usage } from "./core/usage.ts";
export { evaluate } from "./evaluation/evaluate.ts";
export type { EvalOptions, Evaluation, Metric, ScoredRow } from "./evaluation/options.ts";
export { matchesReviews, reviewedRecords } from "./evaluation/reviewed.ts";
export { tune } from "./evaluation/tune.ts";
export type { TuneOptions, Tuning } from "./evaluation/tune-options.ts";
export { type RedisSink, type RedisSinkOptions, redisSink } from "./jobs/redis/sink.ts";
export { type RedisSource, type RedisSourceOptions, redisSource } from "./jobs/redis/source.ts";
export type { JobOptions } from "./jobs/run-all.ts";
export type { Row } from "./jobs/schedule.ts";
export { type LocalModelOptions, localModel } from "./models/local/index.ts";
export { type OllamaOptions, ollama } from "./models/ollama/index.ts";
export { type OpenAICompatibleOptions, openaiCompatible } from "./models/openai/index.ts";
export type { Demo } from "./prompts/demos.ts";
export type { Signature } from "./prompts/signature/parse.ts";
export type { Prompt } from "./prompts/template.ts";
export type { PruneOptions } from "./runtime/housekeeping.ts";
export type { ReviewFilter, RunFilter, RunInfo } from "./runtime/listings.ts";
export type { Plan, PlanAction, PlanOptions, PlanStep } from "./runtime/planning.ts";
export type { Difference } from "./runtime/recorded/differences.ts";
export type { ReplayReport } from "./runtime/recorded/replay.ts";
export type { EventOptions, ResumeOptions, RunOptions, StreamOptions } from "./runtime/run-options.ts";
export type { TickReport } from "./runtime/work/index.ts";
export { memory } from "./stores/memory.ts";
export { type PostgresOptions, postgres } from "./stores/postgres/index.ts";
export { type SqliteOptions, sqlite } from "./stores/sqlite/index.ts";
export { type CodeModeOptions, codeMode } from "./tools/code/index.ts";
export { type FileToolsOptions, fileTools } from "./tools/files/index.ts";
export { describeTools } from "./tools/functions/docs.ts";
export {
  type FunctionToolOptions,
  functionTool,
  type MethodToolsOptions,
  methodTools,
} from "./tools/functions/index.ts";
export { type ToolHubOptions, toolHub } from "./tools/hub/index.ts";
export { type McpServersOptions, mcpServers } from "./tools/mcp/config.ts";
export type { McpOptions } from "./tools/mcp/options.ts";
export { type McpServer, mcp } from "./tools/mcp/server.ts";
export { memoryTools } from "./tools/memory-tools.ts";
export { forReview, type ToolReturn, withFiles } from "./tools/returns.ts";
export { type SearchToolOptions, searchTool } from "./tools/search/index.ts";
export { skills } from "./tools/skills/index.ts";
export { type ToolOptions, tool } from "./tools/tool.ts";
export { askUser, sleepUntil, waitForSignal } from "./tools/waiting.ts";
export type { NodeType, WorkflowFault } from "./workflows/document.ts";
export { type NodeTypeOptions, nodeType } from "./workflows/node-type.ts";
