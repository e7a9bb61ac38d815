// LangChain with LangGraph's opt-in, experimental channel that checkpoints only message deltas.
import { MessagesDeltaValue, StateSchema } from "@langchain/langgraph";
import { create as base } from "./langchain.js";

export const create = (options) => base({ ...options, stateSchema: new StateSchema({ messages: MessagesDeltaValue }) });
