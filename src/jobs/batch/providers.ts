import type { ResolvedAgent } from "../../agents/resolve.ts";
import { isTreadleError } from "../../core/errors.ts";
import type { Model } from "../../core/model.ts";
import { invalidOption } from "../../core/options.ts";
import { type BatchApi, type BatchService, batchModelName, batchServiceOf } from "../../models/batch/service.ts";
import type { Host } from "../../runtime/host.ts";
import type { JobName } from "../identity.ts";
import { batchesOut, removalOf } from "./ledger.ts";

/** The models of an agent and its children that take batches. */
export function batchModelsOf(resolved: ResolvedAgent): Map<string, Model> {
  const agents = new Set([resolved]);
  // The loop also visits the agents that it adds.
  for (const { children } of agents) for (const child of children.values()) agents.add(child);
  const models = [...agents].flatMap((agent) => agent.models.map(({ connection }) => connection.model));
  return new Map(models.filter((model) => batchServiceOf(model)).map((model) => [batchModelName(model), model]));
}

export function apiFor(models: ReadonlyMap<string, Model>, name: string): BatchApi {
  const model = models.get(name);
  if (model) return (batchServiceOf(model) as BatchService).api();
  throw invalidOption(
    `The job has a batch out with ${name}, which its agent no longer uses. Give it that model until the batch is back.`,
  );
}

/** A batch that has just ended refuses to be cancelled, which is as good. */
export async function cancelAtProvider(api: BatchApi, id: string): Promise<void> {
  await api.cancel(id).catch((error) => {
    if (!isTreadleError(error) || error.code !== "bad_request") throw error;
  });
}

/** Cancels what a job has out with a provider. */
export async function cancelBatches({ storage, notify }: Host, resolved: ResolvedAgent, name: JobName): Promise<void> {
  for (const batch of await batchesOut(storage, name)) {
    const api = apiFor(batchModelsOf(resolved), batch.model);
    const { ids, certain } = batch.id ? { ids: [batch.id], certain: true } : await api.find(batch);
    for (const id of ids) {
      if (certain) await cancelAtProvider(api, id);
      notify({
        text: certain
          ? `The batch ${id} is cancelled.`
          : `The batch ${id} may be this job's or another's, so it was not cancelled.`,
      });
    }
    await storage.commit({ set: removalOf(name, batch, true) });
  }
}
