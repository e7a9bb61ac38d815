import { runAgentInput } from "../ag-ui/input.ts";
import { runAgent } from "../ag-ui/run.ts";
import { chatOf } from "../chat/chat.ts";
import { route } from "../route.ts";
import { scopeQuery } from "../schemas.ts";

const run = route({
  method: "POST",
  path: "/api/agents/{agent}/ag-ui",
  name: "runAgUi",
  summary: "Run an agent for an AG-UI client, with its requests as interrupts",
  query: scopeQuery,
  body: runAgentInput,
  takesFiles: true,
  answers: {
    200: { description: "AG-UI events.", type: "text/event-stream" },
    403: "It would decide or withdraw a request that names a role which the caller lacks.",
    404: "The agent is not served, or an interrupt is not this thread's.",
    409: "The message's id belongs to another run, or the message is no longer in the thread.",
    422: "A payload does not fit its interrupt.",
  },
  handle(call) {
    const { request, service, params, query, body } = call;
    const chat = chatOf(call, params.agent, body.threadId, query.scope);
    return service.streams.respond(request, () => runAgent(chat, request, body));
  },
});

export const agUiRoutes = [run];
